"""Benchmarks of the forests."""
