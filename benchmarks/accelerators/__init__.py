"""Compiles fairjax for accelerators that are not there."""
