# The tries at beating noise on StereoSet within 3% of BERT's perplexity: fairjax --config=benchmarks/stereoset_bert.yaml
job: contest
model: google-bert/bert-base-uncased
quality_limit: 40
methods:
  - input_erasure
  - {extends: leace, name: wide_leace, groups: [gender, race, religion, nationality]}
  - {extends: mabel, steps: 60}
  - {extends: association_pairing, steps: 100}
