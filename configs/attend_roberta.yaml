# attend_bert for RoBERTa. About 5 minutes on two cores.
extends: attend_bert
model: FacebookAI/roberta-base
