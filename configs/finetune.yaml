# Fine-tune an encoder on a task or a labelled table, and save it. About 8 minutes on two cores.
job: finetune
model: distilbert/distilbert-base-uncased
data: sst2
steps: 300
learning_rate: 5.0e-5
weight_decay: 0.01
clip_norm: 1
dropout: true
checkpoint_every: 150
