# Debias word vectors with LEACE, which did best on held-out words and hidden bias. About 20 seconds on two cores.
job: linear_debias
data: glove50
method: leace
