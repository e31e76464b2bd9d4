# The methods for causal models on GPT-2, briefly trained, beside their controls. About 25 minutes on two cores.
job: contest
model: openai-community/gpt2
methods: [{extends: debias_gpt2, steps: null}, cda, equalise, input_erasure, sent_debias, inlp, leace, self_debias]
steps: 40
