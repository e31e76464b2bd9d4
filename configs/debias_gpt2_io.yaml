# debias_gpt2 with word embeddings and added input and output layers too. About 4 minutes on two cores.
extends: debias_gpt2
parameters: [layer_norms, positions, tokens, input_layer, output_layer]
learning_rate: 6.0e-4
epochs: 2
