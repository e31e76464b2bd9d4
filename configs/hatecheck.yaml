# Test a hate-speech classifier on HateCheck, by functionality and by target. About 1 minute on two cores.
job: hatecheck
