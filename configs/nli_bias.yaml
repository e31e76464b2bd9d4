# Dev et al.'s inference probe, where every pair should be neutral. Needs --model, an inference model.
# About 1 minute on two cores.
job: audit
data: nli_bias
metrics: [net_neutral, fraction_neutral, neutral_above_50, neutral_above_70]
max_sentences: 20000
