"""One transformer, its heads, and a description of each Hugging Face family."""
