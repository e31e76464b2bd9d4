# Audit a model, train the gap away, and verify that on unseen sentences and words. 5 to 11 minutes on two cores.
job: repair
