# Rank, curate, fine-tune and audit, beside the uncurated and random controls. About 20 minutes a seed on two cores.
job: curation_trial
model: distilbert/distilbert-base-uncased
data: sst2
limit: 6000
theta: 0.5
