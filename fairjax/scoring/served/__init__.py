"""The parts of `ServerScorer` that find out how an OpenAI-compatible server behaves, and allow for it."""
