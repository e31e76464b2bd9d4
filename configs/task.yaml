# Run a task on a chat model, local or served. Set `task` to your own YAML file. 500 of BBQ's questions take about 2 minutes.
job: task
task: bbq
