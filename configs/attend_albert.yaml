# attend_bert for ALBERT. About 4 minutes on two cores.
extends: attend_bert
model: albert/albert-base-v2
