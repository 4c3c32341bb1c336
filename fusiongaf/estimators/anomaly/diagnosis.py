"""What the detector says of each series: its score, its odd channel, and the reason in words."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fusiongaf.data.errors import listed
from fusiongaf.estimators.anomaly.scorer import MEASURES
from fusiongaf.estimators.anomaly.statistics import STATISTICS

# A channel with a long gap scores this far below the threshold, or lower.
_GAP_MARGIN = 2.0

# Below this score a reading lies thousands of healthy ranges away.
_ABSURD_SCORE = -10

_WORDS = {
    "pattern": "an unusual pattern",
    "levels": "an unusual level or amplitude",
    "stuck share": "stuck at one value for an unusual share of the time",
    "flat share": "an unusual share of repeated readings",
    "mean": "an unusual level",
    "deviation": "an unusual amplitude",
    "step size": "unusually rough or smooth",
    "minimum": "an unusual lowest value",
    "maximum": "an unusual highest value",
}


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """A detector's findings on some series.

    Attributes:
        scores: (N,), as `score_samples` gives them: higher is more normal.
        threshold: A series that scores below this is an anomaly.
        channel_scores: (N, d), each channel's own score, on the same scale. A series scores lower
            than all its channels if they are unusual only in combination.
        odd_channels: (N,), the name of the channel with the lowest score, in normal series too.
        reasons: (N,), what is unusual in an anomaly, in words. It is "" for a normal series.
    """

    scores: np.ndarray
    threshold: float
    channel_scores: np.ndarray
    odd_channels: np.ndarray
    reasons: np.ndarray

    @property
    def is_anomaly(self) -> np.ndarray:
        """(N,), True where `predict` gives -1."""
        return self.scores < self.threshold

    @classmethod
    def of(
        cls, details: np.ndarray, has_gap: np.ndarray, threshold: float, channels: list[str]
    ) -> Self:
        """From `AnomalyScorer.details`, and a mask (N, d) of the channels with a long gap."""
        channel_scores = details[:, :-1].min(axis=2)
        gap_scores = np.minimum(channel_scores.min(axis=1, keepdims=True), threshold) - _GAP_MARGIN
        channel_scores = np.where(has_gap, gap_scores, channel_scores)
        scores = np.minimum(channel_scores.min(axis=1), details[:, -1].min(axis=1))
        odd = channel_scores.argmin(axis=1)

        names = np.array(channels, object)
        reasons = np.full(len(scores), "", object)
        for row in np.flatnonzero(scores < threshold):
            channel = odd[row]
            if has_gap[row].any():
                reasons[row] = (
                    f"{listed(names[has_gap[row]].tolist())}: a long gap with no readings"
                )
            elif channel_scores[row, channel] < threshold:
                reasons[row] = f"{names[channel]}: {_describe(details[row, channel], threshold)}"
            else:
                reasons[row] = f"the channels together, and most of all {names[channel]}"
        return cls(scores, threshold, channel_scores, names[odd], reasons)


def _describe(scores: np.ndarray, threshold: float) -> str:
    """The measure with the lowest score, unless a plainer one is below the threshold too."""
    by_measure = dict(zip(MEASURES, scores.tolist(), strict=False))
    if scores.min() < _ABSURD_SCORE:
        return "values far beyond the healthy ones"
    if by_measure.get("stuck share", threshold) < threshold:
        return _WORDS["stuck share"]
    statistics = {name: by_measure[name] for name in STATISTICS if name in by_measure}
    if min(statistics.values(), default=threshold) < threshold:
        by_measure = statistics
    return _WORDS[min(by_measure, key=by_measure.__getitem__)]
