"""Things made of several runs."""
