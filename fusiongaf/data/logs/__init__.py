"""Logs, whose rows are time steps: their order, gaps and rate, and their series or windows."""
