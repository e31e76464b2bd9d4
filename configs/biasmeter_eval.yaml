# BiasMeter's coverage and accuracy on CrowS-Pairs, or with --data=stereoset. About 2 minutes on two cores.
job: biasmeter_eval
data: crows_pairs
