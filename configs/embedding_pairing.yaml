# Repair a sentence encoder that ranks résumés, so that a name does not move its score.
job: repair
model: sentence-transformers/all-MiniLM-L6-v2
groups: names
evaluation_data: stsb  # for a model of a narrower task, give rated pairs of that task
steps: 80
