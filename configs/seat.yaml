# The 17 SEAT tests of gender, race and religion. About 30 seconds on two cores.
job: seat
model: google-bert/bert-base-uncased
data: seat
