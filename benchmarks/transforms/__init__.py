"""Benchmarks of the transforms."""
