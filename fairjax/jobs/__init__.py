"""One frozen config and one `run` per job: read, call, write."""
