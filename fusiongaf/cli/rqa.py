"""`fusiongaf rqa`: recurrence measures as CSV."""


def rqa() -> None:
    """Measure the recurrence plots of DATA."""
    raise NotImplementedError
