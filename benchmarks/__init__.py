"""Benchmarks, in a folder for each subject. Run them from the root of the repository."""
