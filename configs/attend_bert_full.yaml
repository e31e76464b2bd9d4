# AttenD with the thesis's recipe: one sentence a step for three epochs, with dropout. For an accelerator;
# many hours on two cores.
job: attend
model: google-bert/bert-base-uncased
data: news_commentary
holdout: 0.2
evaluation_limit: 4000
steps: null
epochs: 3
batch_size: 1
learning_rate: 5.0e-6
schedule: constant
warmup: 0
weight_decay: 0.01
equalisation_weight: 2
negative_ratio: 0.8
dropout: true
shuffle: false
checkpoint_every: 2000
