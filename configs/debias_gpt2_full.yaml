# debias_gpt2 with every parameter. About 14 minutes on two cores.
extends: debias_gpt2
parameters: [all]
learning_rate: 2.0e-4
epochs: 2
