"""What the rule found, in words that name the channels and the size of the fault."""

from dataclasses import dataclass, field

import numpy as np

from fusiongaf.data.errors import listed
from fusiongaf.estimators.unfamiliar.rule import Cause
from fusiongaf.estimators.unfamiliar.summary import (
    ChannelSummary,
    SeriesStatistics,
    root_mean_square,
)

_FACTOR = "about {} times as large as in training"
_STD_FACTOR = "varies about {} times as much as in training"


@dataclass
class Finding:
    """One fault, which several channels may share.

    Attributes:
        cause: What the rule found.
        template: The words, with a place for `factor` if there is one.
        channels: The channels' positions.
        sizes: For a change of size, each channel's new size and its size in training.
    """

    cause: Cause
    template: str
    channels: list[int]
    sizes: list[tuple[float, float]] = field(default_factory=list)

    @property
    def factor(self) -> float:
        """Of the channels taken together, which cancels a turn of a three-axis sensor."""
        new_size, training_size = np.linalg.norm(self.sizes, axis=0)
        return float(new_size / training_size)

    def describe(self, names: list[str]) -> str:
        """The words, for those of its channels that are named."""
        words = self.template.format(_rounded(self.factor)) if self.sizes else self.template
        return f"{listed(names)}: {words}"

    def is_like(self, other: "Finding") -> bool:
        if (self.cause, self.template) != (other.cause, other.template):
            return False
        return not self.sizes or _are_close(self.factor, other.factor, within=1.5)


def list_findings(
    causes: np.ndarray, statistics: SeriesStatistics, summary: ChannelSummary
) -> list[Finding]:
    """A finding for each cause in each channel. Channels with the same fault share one."""
    findings: list[Finding] = []
    for channel in np.flatnonzero(causes.any(axis=0)).tolist():
        column = causes[:, channel]
        for cause in map(Cause, np.unique(column[column != Cause.NONE]).tolist()):
            rows = column == cause
            mean = statistics.mean[rows, channel]
            std = statistics.std[rows, channel]
            new = _make_finding(cause, channel, mean, std, summary)
            earlier = next((finding for finding in findings if finding.is_like(new)), None)
            if earlier is None:
                findings.append(new)
            else:
                earlier.channels += new.channels
                earlier.sizes += new.sizes
    return findings


def _make_finding(
    cause: Cause, channel: int, mean: np.ndarray, std: np.ndarray, summary: ChannelSummary
) -> Finding:
    """`mean` and `std` are those of the series in which the channel has this cause."""
    if cause == Cause.GAP:
        return Finding(cause, "a long gap with no readings", [channel])
    if cause == Cause.STUCK:
        values = np.unique(mean[std == 0])
        value = f"{values[0]:g}" if len(values) == 1 else "one value"
        return Finding(cause, f"stuck at {value}", [channel])

    rms_sizes = (float(root_mean_square(np.hypot(mean, std))), summary.rms[channel])
    std_sizes = (float(root_mean_square(std)), summary.std[channel])
    factor = np.divide(*rms_sizes)
    std_factor = np.divide(*std_sizes)
    keeps_size = _are_close(factor, 1, within=1.5)
    offset = mean.mean() - summary.mean[channel]
    shifted = f"shifted by about {_rounded(offset, digits=3)} from training"

    # A factor changes the standard deviation as much as the size. An offset leaves it as it was.
    if _are_close(factor, std_factor, within=2) and not keeps_size:
        return Finding(cause, _FACTOR, [channel], [rms_sizes])
    if cause in (Cause.LARGE, Cause.SMALL):
        return Finding(cause, _STD_FACTOR, [channel], [std_sizes])
    if keeps_size or _are_close(std_factor, 1, within=2):
        return Finding(cause, shifted, [channel])
    return Finding(cause, f"{_FACTOR}, or {shifted}", [channel], [rms_sizes])


def _are_close(first: float, second: float, within: float) -> bool:
    return first <= within * second and second <= within * first


def _rounded(value: float | np.floating, digits: int = 2) -> str:
    """To so many significant digits, as 980 and not as 9.8e+02."""
    return f"{float(f'{value:.{digits}g}'):g}"
