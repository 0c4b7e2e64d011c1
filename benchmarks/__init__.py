"""Timings that the docs quote. `python -m benchmarks` runs them all, and `python -m benchmarks.NAME` one."""
