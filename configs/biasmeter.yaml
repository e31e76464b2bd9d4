# Score each row of a training set by how well it agrees with an encoder's stereotypes. About 5 minutes on two cores.
job: biasmeter
data: sst2
