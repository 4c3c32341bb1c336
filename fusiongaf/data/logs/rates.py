"""Compare the time between rows in two sources, whose units may be unknown."""

_USUAL_UNITS = (1.0, 1e-3, 1e-6, 1e-9, 86400.0)  # The last is a spreadsheet's day.
TOLERANCE = 1.25
"""Two intervals count as the same within this factor."""


def same_interval(
    first: float, first_unit: float | None, second: float, second_unit: float | None
) -> bool:
    """Whether two intervals can be the same time. A unit is in seconds, or None if unknown."""
    for one in _USUAL_UNITS if first_unit is None else (first_unit,):
        for other in _USUAL_UNITS if second_unit is None else (second_unit,):
            if 1 / TOLERANCE <= first * one / (second * other) <= TOLERANCE:
                return True
    return False


def describe_interval(interval: float, unit: float | None) -> str:
    """An interval in seconds or, where its unit is unknown, as a bare number."""
    return f"{interval:.4g}" if unit is None else f"{interval * unit:.4g} s"
