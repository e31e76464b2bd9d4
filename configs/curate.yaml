# Copy a training set with counterfactuals of its most stereotyped rows, or without them. Under a minute on two cores.
job: curate
data: sst2
