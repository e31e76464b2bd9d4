# Score each text of a file: likelihoods, embeddings, classes or answers. About 30 seconds per 100
# sentences under BERT on two cores.
job: score
model: google-bert/bert-base-uncased
data: starter
precision: float32
