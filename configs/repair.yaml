# Audit a model, train the gap away, and verify that on unseen sentences and words. Up to 9 minutes on two cores.
job: repair
