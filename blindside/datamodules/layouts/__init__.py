"""Arrangements on disk that several datasets share. Each reader gives a `Catalog` in the copy's own names."""
