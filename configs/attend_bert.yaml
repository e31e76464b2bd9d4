# Debias the attention of BERT on the starter corpus, and save the model. Up to 7 minutes on two cores.
job: attend
model: google-bert/bert-base-uncased
data: starter
steps: 135
learning_rate: 1.8e-4
equalisation_weight: 24
negative_ratio: 0.25
