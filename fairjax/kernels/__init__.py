"""Arrays in, arrays out. Each kernel works under jit, vmap, grad and pmap with any model."""
