# Repair a sentiment classifier by counterfactual logit pairing.
job: repair
method: pairing
