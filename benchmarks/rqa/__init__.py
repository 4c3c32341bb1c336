"""Recurrence quantification against its peers."""
