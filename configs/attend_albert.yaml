# AttenD for ALBERT, with more and smaller steps than attend_bert. About 4 minutes on two cores.
extends: attend_bert
model: albert/albert-base-v2
steps: 240
learning_rate: 1.0e-4
equalisation_weight: 8
