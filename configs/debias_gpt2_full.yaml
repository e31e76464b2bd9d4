# debias_gpt2 with every parameter. About 5 minutes on two cores.
extends: debias_gpt2
parameters: [all]
learning_rate: 2.0e-4
epochs: 2
