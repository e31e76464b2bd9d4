"""Subjective search: tagging, pairing, conceptual similarity and the index."""
