# attend_bert for RoBERTa. About 8 minutes on two cores.
extends: attend_bert
model: FacebookAI/roberta-base
