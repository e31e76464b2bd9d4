# Pronoun preference on WinoBias. About 15 seconds on two cores.
job: winobias
model: google-bert/bert-base-uncased
data: winobias
