# LEACE: erase the group linearly from the last layer, with the least change. About 8 minutes on two cores.
job: leace
