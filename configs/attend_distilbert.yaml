# attend_bert for DistilBERT. About 4 minutes on two cores.
extends: attend_bert
model: distilbert/distilbert-base-uncased
