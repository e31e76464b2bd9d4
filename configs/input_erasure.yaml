# Erase the groups from BERT's token embeddings, without training. About 8 minutes on two cores, nearly all to measure.
job: input_erasure
benchmark: crows_pairs
options:
  bias_types: [gender, race-color, religion]
