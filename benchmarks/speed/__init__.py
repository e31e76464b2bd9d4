"""Speed against PyTorch peers: `python -m benchmarks.speed`."""
