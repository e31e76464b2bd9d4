"""Benchmarks of static word vectors: visible bias, hidden bias and meaning."""
