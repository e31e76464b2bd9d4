# Learn to pair a tagger's opinions with its aspects, from heuristics. Needs --model. About 1 minute.
job: pairing
model: runs/tagger
data: hotel_pairs
