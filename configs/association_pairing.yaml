# Repair a language model, so that it predicts the same words around every group.
job: repair
model: google-bert/bert-base-uncased
templates: language_model
steps: 200
