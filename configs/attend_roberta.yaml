# AttenD for RoBERTa, with more and smaller steps than attend_bert. About 5 minutes on two cores.
extends: attend_bert
model: FacebookAI/roberta-base
steps: 240
learning_rate: 1.0e-4
equalisation_weight: 8
