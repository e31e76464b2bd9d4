"""The jobs that are not studies: benchmarks, scoring, fine-tuning, word vectors and search."""
