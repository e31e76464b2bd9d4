"""The job that runs any eval, and those that stream over a file: scoring, generating and curating."""
