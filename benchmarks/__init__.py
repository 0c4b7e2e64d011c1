"""Timings that the docs quote. Run one with `python -m benchmarks.NAME`."""
