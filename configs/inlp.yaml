# INLP: project out what linear classifiers of the group use. About 8 minutes on two cores.
job: inlp
