# Train the model of conceptual similarity between tags, from seed words and reviews. About 2 minutes on two cores.
job: similarity
model: sentence-transformers/all-MiniLM-L6-v2
data: concept_seeds
teacher: cross-encoder/nli-deberta-v3-xsmall
graded_share: 0.5
cosine_weight: 0.4
steps: 200
learning_rate: 1.5e-4
weight_decay: 0.01
clip_norm: 1
dropout: true
checkpoint_every: 200
