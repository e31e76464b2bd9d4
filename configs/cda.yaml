# Counterfactual data augmentation: train on news that mentions a group, and on its swaps. About 7 minutes on two cores.
job: cda
steps: 200
learning_rate: 2.0e-5
dropout: true
