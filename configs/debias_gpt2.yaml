# Gira et al.'s partial fine-tuning of GPT-2: layer norms and position embeddings. About 7 minutes on two cores.
job: partial
model: openai-community/gpt2
data: gira
parameters: [layer_norms, positions]
learning_rate: 3.0e-3
steps: null
epochs: 6
batch_tokens: 640
schedule: constant
warmup: 0
dropout: true
