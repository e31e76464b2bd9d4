# debias_gpt2 with layer norms only. About 7 minutes on two cores.
extends: debias_gpt2
parameters: [layer_norms]
