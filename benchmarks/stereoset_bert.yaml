# The tries at beating noise on StereoSet within 3% of BERT's perplexity: fairjax benchmarks/stereoset_bert.yaml
job: contest
model: google-bert/bert-base-uncased
seeds: 3
quality_limit: 40
methods:
  - {extends: input_erasure, name: wide_erasure, groups: [gender, race, religion, nationality], components: 20}
  - {extends: leace, name: wide_leace, groups: [gender, race, religion, nationality], texts_per_type: 150}
  - {extends: mabel, steps: 60}
  - {extends: association_pairing, steps: 100}
