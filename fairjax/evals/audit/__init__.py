"""Template audits (Gaci 2023, chapter 9): from a suite and a model to predictions, and from those to metrics."""
