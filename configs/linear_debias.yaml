# Debias word vectors with Hard-Debias, or with --method=inlp or leace. About 20 seconds on two cores.
job: linear_debias
data: glove50
