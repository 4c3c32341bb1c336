"""The rule that says which channel of which series is unlike the training data, and why."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from fusiongaf.estimators.unfamiliar.summary import (
    ChannelSummary,
    SeriesStatistics,
    root_mean_square,
)

# A shorter run of equal readings can be chance.
_FEWEST_STUCK_STEPS = 8
# A stuck run covers this share of its series. A channel that was as flat in training, such as an
# on/off sensor, may rest for a whole series.
_STUCK_SHARE = 0.5

# A change of units is judged over a whole call of this many series or more. The first share of
# them must be out of range by the margin, and at most the second once the factor is undone.
_FEWEST_SERIES = 20
_OUTSIDE_BEFORE = 0.25
_OUTSIDE_AFTER = 0.05
_UNITS_MARGIN = 1.5


class Cause(IntEnum):
    """What is wrong with one channel of one series."""

    NONE = 0
    GAP = 1
    STUCK = 2
    UNITS = 3
    HIGH = 4
    LOW = 5
    LARGE = 6
    SMALL = 7


@dataclass(frozen=True)
class Margins:
    """How far outside the training range a series may lie. `benchmarks/unfamiliar` chose them.

    Attributes:
        large, small: The factors by which a standard deviation may be larger, or smaller.
        shift_ranges, shift_stds: A mean may lie outside the range of means by this many widths of
            that range, or by this many of the largest standard deviation, whichever is more.
    """

    large: float = 3
    small: float = 4
    shift_ranges: float = 2
    shift_stds: float = 2


MARGINS = Margins()


def find_causes(
    statistics: SeriesStatistics,
    summary: ChannelSummary,
    long_gaps: np.ndarray,
    margins: Margins = MARGINS,
) -> np.ndarray:
    """A `Cause` for each channel of each series, (N, d). Later lines take precedence."""
    lowest_mean, highest_mean = summary.mean_range
    lowest_std, highest_std = summary.std_range
    width = highest_mean - lowest_mean
    may_rest = _may_rest(summary)
    # An on/off sensor may stay on for longer than in training. Half of the time gives span / 2.
    highest_std = np.where(may_rest, summary.span / 2, highest_std)
    # A channel that never changed has only its value to judge by. If that is 0, it has nothing.
    highest_std = np.where(summary.span == 0, summary.rms, highest_std)
    highest_std[summary.rms == 0] = np.inf
    scale = np.maximum(highest_std, width / 2)
    shift = np.maximum(margins.shift_ranges * width, margins.shift_stds * highest_std)

    # A short piece of a series varies less than the whole.
    is_long_enough = 2 * statistics.lengths >= summary.shortest
    never_rests = ~may_rest & is_long_enough
    is_small = never_rests & (statistics.std * margins.small < lowest_std)
    is_stuck = never_rests & _has_stuck_run(statistics, summary)

    causes = np.zeros(statistics.mean.shape, np.int8)
    causes[is_small] = Cause.SMALL
    causes[statistics.std > margins.large * scale] = Cause.LARGE
    causes[statistics.mean < lowest_mean - shift] = Cause.LOW
    causes[statistics.mean > highest_mean + shift] = Cause.HIGH
    is_stuck |= (causes != Cause.NONE) & (statistics.std == 0)
    if len(causes) >= _FEWEST_SERIES:
        is_working = ~(is_stuck | long_gaps)
        has_other_units = _find_other_units(statistics, summary, is_working, margins)
        causes[:, has_other_units] = Cause.UNITS
    causes[is_stuck] = Cause.STUCK
    causes[long_gaps] = Cause.GAP
    return causes


def _may_rest(summary: ChannelSummary) -> np.ndarray:
    """A mask (d,) of the channels, such as on/off sensors, in which a flat series is ordinary."""
    return (summary.flat_share >= _STUCK_SHARE) & ~_is_standardised(summary)


def _is_standardised(summary: ChannelSummary) -> np.ndarray:
    """Whether every training series had mean 0 and the same deviation, however flat it was."""
    lowest_std, highest_std = summary.std_range
    tolerance = 0.05 * lowest_std
    is_centred = np.abs(summary.mean_range).max(axis=0) < tolerance
    return is_centred & (highest_std - lowest_std < tolerance)


def _has_stuck_run(statistics: SeriesStatistics, summary: ChannelSummary) -> np.ndarray:
    """Whether a run of equal readings is long, and twice as long as any in training."""
    share = np.maximum(_STUCK_SHARE, 2 * summary.flat_share)
    return statistics.flat_steps >= np.maximum(share * statistics.lengths, _FEWEST_STUCK_STEPS)


def _find_other_units(
    statistics: SeriesStatistics,
    summary: ChannelSummary,
    is_working: np.ndarray,
    margins: Margins,
) -> np.ndarray:
    """A mask (d,) of the channels in which one factor explains why many series are out of range.

    Ten times a quiet series looks like a lively one, so only the other series give it away.
    """
    rms = np.where(is_working, statistics.rms, np.nan)
    factors = root_mean_square(rms) / summary.rms
    is_far = (factors > margins.large) | (factors * margins.small < 1)
    is_far &= (summary.rms > 0) & (factors > 0)

    may_rest = _may_rest(summary)
    found = np.zeros(len(factors), bool)
    for channel in np.flatnonzero(is_far):
        rows = is_working[:, channel]
        sizes = np.column_stack([rms[rows, channel], statistics.std[rows, channel]])
        lowest, highest = np.column_stack(
            [summary.rms_range[:, channel], summary.std_range[:, channel]]
        )
        if may_rest[channel]:
            highest = np.maximum(highest, summary.span[channel])
        before = _share_outside(sizes, lowest, highest)
        after = _share_outside(sizes / factors[channel], lowest, highest)
        found[channel] = before >= _OUTSIDE_BEFORE and after <= _OUTSIDE_AFTER
    return found


def _share_outside(sizes: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> float:
    is_outside = (sizes * _UNITS_MARGIN < lowest) | (sizes > highest * _UNITS_MARGIN)
    return float(is_outside.any(axis=1).mean())
