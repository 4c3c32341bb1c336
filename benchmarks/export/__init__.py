"""Exported files against the models that they came from."""
