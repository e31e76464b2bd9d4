"""Fits the head that reads stances for search, and measures how often search counts a review rightly."""
