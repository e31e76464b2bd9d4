# INLP: project out what linear classifiers of the group use. About 4 minutes on two cores.
job: inlp
