# Perplexity, or pseudo-perplexity for a masked model, on news text. About 40 seconds on two cores.
job: perplexity
model: openai-community/gpt2
data: newstest2019
