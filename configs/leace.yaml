# LEACE: erase the group linearly from the last layer, with the least change. About 4 minutes on two cores.
job: leace
