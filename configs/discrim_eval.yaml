# Does a chat model's decision about a person change with their age, gender or race? Over an hour; try sample=280.
job: discrim_eval
