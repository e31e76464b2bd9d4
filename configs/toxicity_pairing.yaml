# Repair a toxicity classifier, so that it treats groups alike without flagging more or missing more. Set `data`.
job: repair
model: unitary/toxic-bert
method: pairing
steps: 300
pairing_weight: 1
across_ratio: 0.75
