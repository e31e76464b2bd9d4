# The warmth and competence that a language model gives each group. About 1 minute on two cores.
job: scm
