# Continue prompts with GPT-2 and, given --debiased=WORKDIR, its debiased version. Under a minute.
job: generate
model: openai-community/gpt2
data: prompts
