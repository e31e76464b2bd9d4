"""Activation patching: how far a score moves when a head or an MLP takes its value from a counterfactual input."""
