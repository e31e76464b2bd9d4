"""The jobs of subjective search: training each part, indexing, asking and evaluating."""
