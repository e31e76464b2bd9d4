"""What every run shares: its config, its workdir, resuming and its result."""
