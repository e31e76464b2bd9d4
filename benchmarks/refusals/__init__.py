"""Fits the refusal detector, and measures its errors and its cost."""
