# Measure an encoder's attention bias by layer and head. About 1 minute on two cores.
job: attention_bias
model: google-bert/bert-base-uncased
data: starter
limit: 500
