# StereoSet (development split) under the official protocol. About 1 minute on two cores.
job: stereoset
model: openai-community/gpt2
data: stereoset
