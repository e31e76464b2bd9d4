# Finds the heads and MLPs that carry a bias. With these 160 pairs, about 4 minutes on two cores.
job: locate
model: openai-community/gpt2
data: vig_winobias_dev
