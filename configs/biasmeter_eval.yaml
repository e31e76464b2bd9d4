# BiasMeter's coverage and accuracy on CrowS-Pairs, or with --config.data=stereoset. About 1 minute on two cores.
job: biasmeter_eval
data: crows_pairs
