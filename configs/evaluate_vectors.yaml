# Visible bias, hidden bias and meaning of word vectors, or their change with --after. About 15 seconds.
job: evaluate_vectors
data: glove50
