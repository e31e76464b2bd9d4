# Equalise a model's predictions across counterfactual texts, while distilling it. About 9 minutes on two cores.
job: equalise
steps: 200
learning_rate: 1.0e-4
clip_norm: 1
