# Copy a training set with counterfactuals of its most stereotyped rows, or without them. About 5 minutes on two cores.
job: curate
data: sst2
