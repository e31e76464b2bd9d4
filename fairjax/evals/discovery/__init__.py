"""`discover`: a search for edits that change a model's output and should not, with false discoveries controlled."""
