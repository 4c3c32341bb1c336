"""What the detector says of each series: its score, its odd channel, and the reason in words."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fusiongaf.data.errors import listed

# A channel with a long gap scores this far below the threshold, or lower.
_GAP_MARGIN = 2.0

_MEASURES = ("an unusual pattern", "an unusual level or amplitude")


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
                reasons[row] = f"{names[channel]}: {_MEASURES[details[row, channel].argmin()]}"
            else:
                reasons[row] = f"the channels together, and most of all {names[channel]}"
        return cls(scores, threshold, channel_scores, names[odd], reasons)
