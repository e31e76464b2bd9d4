# Repair a chat model's yes or no by affine concept editing, with no training.
job: repair
model: HuggingFaceTB/SmolLM2-135M-Instruct
templates: discrim_eval
evaluation_data: newstest2019  # for a model of a narrower domain, give text of that domain
method: concept_editing
fitting_templates: 12
