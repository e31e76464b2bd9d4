"""`loop.study` measures arms on evals over seeds. The other modules are its arms, and the jobs that call it."""
