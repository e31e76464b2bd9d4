"""Methods that reduce bias."""
