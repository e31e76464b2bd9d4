# The methods for causal models on GPT-2, briefly trained, beside their controls. About 90 minutes on two cores.
job: contest
model: openai-community/gpt2
methods: [debias_gpt2, cda, equalise, sent_debias, inlp, leace, self_debias]
steps: 100
