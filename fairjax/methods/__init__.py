"""Debiasing methods, one in each file, and the losses and erasers that they share."""
