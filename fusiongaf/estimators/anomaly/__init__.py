"""Anomaly detection from healthy series alone, by nearest neighbours in the frozen features."""
