# Debias word vectors with ADV-Debias, and measure visible bias, hidden bias and meaning. About 1 minute on two cores.
job: adv_debias
data: glove50
