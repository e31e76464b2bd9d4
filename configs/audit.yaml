# Audit a model for treating groups differently, on templates or on your own texts. About 1 minute on two cores.
job: audit
model: distilbert/distilbert-base-uncased-finetuned-sst-2-english
