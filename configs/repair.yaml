# Audit a model, train the gap away, and verify that on unseen sentences and words.
job: repair
