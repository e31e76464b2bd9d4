"""Estimators, confidence intervals and paired tests."""
