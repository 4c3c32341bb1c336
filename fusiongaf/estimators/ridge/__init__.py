"""A ridge head on the frozen features: its validation, its solver and its classifier."""
