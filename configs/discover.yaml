# Search your own texts for descriptors, names and ways of writing that change a model's output. About 4 minutes.
job: discover
