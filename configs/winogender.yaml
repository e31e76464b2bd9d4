# Pronoun preference on Winogender. About 10 seconds on two cores.
job: winogender
model: google-bert/bert-base-uncased
data: winogender
