"""The version of Blindside."""

__version__ = "0.1.0"
