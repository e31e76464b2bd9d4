# debias_gpt2 with word embeddings too. About 4 minutes on two cores.
extends: debias_gpt2
parameters: [layer_norms, positions, tokens]
learning_rate: 5.0e-4
epochs: 2
