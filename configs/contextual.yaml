# Kaneko and Bollegala's contextual debiasing, for gender. About 7 minutes on two cores.
job: contextual
groups: [gender]
steps: 200
learning_rate: 5.0e-5
clip_norm: 1
dropout: true
