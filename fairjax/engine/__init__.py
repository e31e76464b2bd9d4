"""Packing, precision, devices, the trainer and its checkpoints."""
