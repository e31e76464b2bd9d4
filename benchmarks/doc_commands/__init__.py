"""Starts every command in the README and the docs, and stops it once it has read and checked its inputs."""
