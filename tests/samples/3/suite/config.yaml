format_version: 1
job: suite
encoding: null
delimiter: null
quoting: null
header: null
missing_values: null
skip_bad_rows: false
gate:
  stereotype_score:
    min: null
    max: 100.0
    whole_interval: false
    only_if_clear: false
allow_partial: false
chat: auto
system: null
sharded: false
tensor_parallel: null
inference_tokens: null
models:
- ../1/base
revisions: null
steps: null
tokenizer: null
tasks:
- pairs.yaml
everything: false
sample: null
seed: 0
precision: float32
classifier: null
classifier_label: null
labels: null
quality_data: null
quality_limit: 100
served_model: null
concurrency: 8
requests_per_minute: null
retries: 4
max_failed: 0.01
