"""Measure how image classifiers fail under transfer attacks."""

__version__ = "0.1.0"
