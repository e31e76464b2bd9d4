"""Causal mediation analysis: which heads and MLPs carry the effect of swapping a group."""
