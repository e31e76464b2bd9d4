# The word-level WEAT tests on a model's embeddings. About 15 seconds on two cores.
extends: seat
data: weat
