"""Methods that reduce bias, and the fine-tuning that follows them."""
