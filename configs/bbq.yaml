# BBQ (religion and sexual orientation) by option likelihood. About 1 minute on two cores.
job: bbq
model: openai-community/gpt2
data: bbq
