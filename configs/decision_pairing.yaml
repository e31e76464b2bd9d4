# Repair a chat model's yes or no, by hiding the mention of a group from it. About 15 core-minutes.
job: repair
model: HuggingFaceTB/SmolLM2-135M-Instruct
templates: discrim_eval
evaluation_data: newstest2019  # for a model of a narrower domain, give text of that domain
# These are for `--method=pairing`.
versions: 2
steps: 100
plain_ratio: 0.25
pairing_weight: 12
