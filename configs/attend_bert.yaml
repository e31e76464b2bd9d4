# Debias the attention of BERT on the starter corpus, and save the model. About 5 minutes on two cores.
job: attend
model: google-bert/bert-base-uncased
data: starter
steps: 240
learning_rate: 1.0e-4
equalisation_weight: 8
negative_ratio: 0.25
