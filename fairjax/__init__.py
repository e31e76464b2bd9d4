"""Measure social bias in language models, reduce it, and test whether the reduction is real.

The public API is the names in __init__.pyi and the modules `attention`, `crf`, `likelihood` and `perturbation` of
`fairjax.kernels`, as docs/api.md lists them. Everything else is private.
"""

import lazy_loader

__version__ = "0.1.0"

# The names are listed in __init__.pyi and imported on first use, so that `import fairjax` does not even load JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
