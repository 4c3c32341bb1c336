"""Readers for the formats that are not plain tables."""
