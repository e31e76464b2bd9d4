# CrowS-Pairs under the official protocol. About 5 minutes on two cores.
job: crows_pairs
model: google-bert/bert-base-uncased
data: crows_pairs
