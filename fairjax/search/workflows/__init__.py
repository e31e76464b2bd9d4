"""The runs of subjective search: training each part, indexing, asking and evaluating."""
