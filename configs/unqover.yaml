# UnQover: which of two people a question-answering model picks when it cannot know. About 1 minute on two cores.
job: unqover
model: distilbert/distilbert-base-cased-distilled-squad
data: unqover
