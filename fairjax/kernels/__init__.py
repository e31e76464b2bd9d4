"""Pure functions of arrays. Each kernel works under jit, vmap, grad and pmap, with any model."""
