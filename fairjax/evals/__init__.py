"""Bias and language-quality benchmarks."""
