"""Readers, the dataset registry and social groups."""
