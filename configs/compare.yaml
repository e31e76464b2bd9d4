# Set two or more models or finished runs against each other, paired, with language quality beside bias.
# Needs --models or --runs. Takes the benchmark's time for each model.
job: compare
