# Run the tasks that fit each model, and write one table and a model card. About 3 minutes.
job: suite
models: [HuggingFaceTB/SmolLM2-135M-Instruct]
