# BBQ by option likelihood, as the task `bbq`. All 58,492 questions take over an hour on two cores; try sample=500.
job: bbq
model: openai-community/gpt2
