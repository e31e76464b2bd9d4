# MABEL: contrastive training on entailment pairs and their gender swaps.
job: mabel
steps: 100
batch_size: 16
learning_rate: 5.0e-5
clip_norm: 1
dropout: true
