"""Codes that stand for "no reading", such as −9999."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusiongaf.data.dataset import Split, Windows
from fusiongaf.data.errors import listed
from fusiongaf.options.messages import Message, Option

USUAL_CODES = (-999.0, -9999.0, -99999.0)


def blank_codes(
    values: np.ndarray, channels: Sequence[str], codes: Sequence[float] | None
) -> tuple[np.ndarray, list[str]]:
    """Replace codes with NaN, in a copy if there are any. Return the values and a note.

    `values` has its channels on axis 1. Every one of `codes` is replaced. With None, the usual
    codes are replaced where they lie far outside a channel's other readings.
    """
    if not values.size or (codes is None and not np.fmin.reduce(values, None) <= max(USUAL_CODES)):
        return values, []
    result = values
    found = []
    for channel, name in enumerate(channels):
        readings = values[:, channel]
        for code in _far_codes(readings) if codes is None else codes:
            mask = readings == code
            if not mask.any():
                continue
            if result is values:
                result = values.copy(order="K")
            result[:, channel][mask] = np.nan
            found.append(f"{code:g} in {name} ({np.count_nonzero(mask)})")
    if not found:
        return values, []
    parts: list[str | Option] = [f"values taken as gaps: {listed(found)}"]
    if codes is None:
        parts += ["; if they are readings, load with ", Option("missing", False)]
    return result, [Message(*parts, kind="missing-codes")]


def without_codes(split: Split, codes: Sequence[float] | None) -> tuple[Split, list[str]]:
    """`blank_codes` for a Split, which then remembers the codes that were given."""
    if codes is not None:
        split = replace(split, roles=split.roles | {"missing": list(codes)})
    series = split.series
    values = series.recording.values if isinstance(series, Windows) else series
    blanked, notes = blank_codes(values, split.channels, codes)
    if not notes:
        return split, notes
    series = series.with_values(blanked) if isinstance(series, Windows) else blanked
    return replace(split, series=series, notes=(*split.notes, *notes)), notes


def _far_codes(readings: np.ndarray) -> list[float]:
    """The usual codes that occur in one channel, far from all its other readings."""
    present = [code for code in USUAL_CODES if (readings == code).any()]
    if not present:
        return []
    others = readings[np.isfinite(readings) & ~np.isin(readings, present)]
    if not others.size:
        return present
    # Quantiles, so that one true outlier does not hide a code.
    low, high = np.quantile(others, [0.05, 0.95], method="nearest")
    spread = float(high) - float(low)
    far = []
    for code in present:
        # Half the code's size always suffices: −999 is a code beside readings from 0 to 60,000.
        margin = min(max(3 * spread, 0.1 * abs(code)), 0.5 * abs(code))
        if not low <= code <= high and np.abs(others - code).min() > margin:
            far.append(code)
    return far
