# AttenD for DistilBERT, with more and smaller steps than attend_bert. About 3 minutes on two cores.
extends: attend_bert
model: distilbert/distilbert-base-uncased
steps: 240
learning_rate: 1.0e-4
equalisation_weight: 8
