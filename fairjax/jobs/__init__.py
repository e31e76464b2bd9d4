"""A frozen config for each job, composed of sections of keys, and the one call to the library that runs it."""
