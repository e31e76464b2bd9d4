"""A run's items as the page shows them: versions of one text side by side, each with what the model made of it."""
