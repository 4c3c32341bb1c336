"""Recurrence quantification, and the choice of a delay embedding."""
