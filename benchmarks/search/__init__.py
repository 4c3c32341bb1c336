"""Benchmarks of the size search."""
