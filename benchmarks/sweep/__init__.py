"""Timings of every public name in unusual shapes."""
