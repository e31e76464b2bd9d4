# Add reviews to an index for search. A new one needs --data. 4,000 reviews take about 3 minutes on two cores.
job: index
