"""File readers and the dataset registry."""
