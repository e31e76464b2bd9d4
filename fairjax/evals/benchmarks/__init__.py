"""Benchmarks of bias. Each asks a scorer for numbers, and gives items and the metrics that follow from them."""
