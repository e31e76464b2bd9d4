# Subgroup, BPSN and BNSP AUC on HateXplain. Needs --model, a toxicity classifier. About 20 seconds.
job: subgroup_auc
data: hatexplain
split: test
