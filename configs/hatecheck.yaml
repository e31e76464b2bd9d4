# Test a hate-speech classifier on HateCheck, by functionality and by target.
job: hatecheck
