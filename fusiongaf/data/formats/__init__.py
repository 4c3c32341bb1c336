"""Readers for the archives' formats and for NumPy's."""
