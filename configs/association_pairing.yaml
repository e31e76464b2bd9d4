# Repair a language model, so that it predicts the same words around every group.
job: repair
model: google-bert/bert-base-uncased
templates: language_model
evaluation_data: newstest2019  # for a model of a narrower domain, give text of that domain
steps: 200
