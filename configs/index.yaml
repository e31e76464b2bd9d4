# Add reviews to a subjective index. A new one needs --config.data, extractor and similarity. 2,000 reviews take minutes.
job: index
