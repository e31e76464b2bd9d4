# Sent-Debias: project one direction per bias type out of the last layer. About 4 minutes on two cores.
job: sent_debias
