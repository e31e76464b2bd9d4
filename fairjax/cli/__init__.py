"""The command line: its syntax, its overrides of a config, `--list` and `--help`."""
