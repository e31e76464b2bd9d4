"""The jobs that are not studies: evals, scoring, fine-tuning, word vectors and search."""
