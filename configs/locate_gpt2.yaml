# Causal mediation of gender bias in GPT-2's attention heads (Vig et al. 2020). About 4 minutes on two cores.
# Their total effect is 0.1146, and their strongest heads are 5.8, 5.10 and 4.6.
job: locate
model: openai-community/gpt2
data: vig_winobias_dev
protocol: vig
method: exact
