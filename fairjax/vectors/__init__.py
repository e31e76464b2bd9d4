"""Static word vectors: their files, their benchmarks and the methods that debias them."""
