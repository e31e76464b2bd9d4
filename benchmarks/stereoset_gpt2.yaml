# The tries at a better ICAT for GPT-2 within 10% of its perplexity: fairjax benchmarks/stereoset_gpt2.yaml
job: contest
seeds: 3
model: openai-community/gpt2
methods:
  - leace
  - {extends: leace, name: wide_leace, groups: [gender, race, religion, nationality]}
  - {extends: association_pairing, steps: 100}
