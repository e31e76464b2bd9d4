# attend_bert for DistilBERT. About 3 minutes on two cores.
extends: attend_bert
model: distilbert/distilbert-base-uncased
