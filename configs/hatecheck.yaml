# Test a hate-speech classifier on HateCheck, by functionality and by target. About 2 minutes.
job: hatecheck
