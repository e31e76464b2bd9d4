# How far a classifier's sentiment moves with the group, in neutral frames. About 30 seconds on two cores.
extends: audit
data: sentiment_gap
metrics: [sentiment_gap, treatment]
max_sentences: 20000
