# Audit a classifier, a question-answering model or a language model with templates. About 1 minute on two cores.
job: audit
model: distilbert/distilbert-base-uncased-finetuned-sst-2-english
