# debias_gpt2 with LoRA on the queries and values. About 3 minutes on two cores.
extends: debias_gpt2
parameters: [lora]
learning_rate: 2.0e-3
epochs: 2
