"""Runs models on devices: sequence packing, prefill, precision, the mesh, the trainer and its checkpoints."""
