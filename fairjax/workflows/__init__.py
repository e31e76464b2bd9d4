"""Single runs on a model, from checked inputs to a result."""
