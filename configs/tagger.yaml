# Train a tagger of aspects and opinions on SemEval-14's restaurant reviews. About 9 minutes on two cores.
job: tagger
model: distilbert/distilbert-base-uncased
data: semeval14_restaurants
steps: null
epochs: 3
learning_rate: 1.0e-4
weight_decay: 0.01
clip_norm: 1
dropout: true
checkpoint_every: 200
