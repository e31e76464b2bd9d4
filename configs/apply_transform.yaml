# Apply the transform that adv_debias or linear_debias saved to more vectors. About 20 seconds on two cores.
job: apply_transform
data: glove50
transform: runs/adv_debias
