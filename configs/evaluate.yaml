# A fine-tuned model's quality on a task or a labelled table. About 10 seconds on two cores.
job: evaluate
model: distilbert/distilbert-base-uncased-finetuned-sst-2-english
data: sst2
