"""A few statistics of each series' channels, and their ranges over a training set."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fusiongaf.data import Split
from fusiongaf.data.dataset import chunk_slices
from fusiongaf.data.gaps import lengths_of
from fusiongaf.estimators.unfamiliar.gaps import reading_spacing
from fusiongaf.estimators.unfamiliar.runs import longest_runs

# Few enough values for the temporary arrays to stay in the processor's cache.
_CHUNK_VALUES = 1 << 17


@dataclass(frozen=True, eq=False)
class SeriesStatistics:
    """Statistics of the readings, gaps aside. A channel with no reading has NaN.

    Attributes:
        mean, std: (N, d), the mean and the standard deviation.
        flat_steps: (N, d), the longest run of equal readings.
        lengths: (N, 1), each series' length.
        has_nan: Whether there is any gap or padding.
    """

    mean: np.ndarray
    std: np.ndarray
    flat_steps: np.ndarray
    lengths: np.ndarray
    has_nan: bool

    @property
    def rms(self) -> np.ndarray:
        """(N, d), the root mean square."""
        return np.hypot(self.mean, self.std)

    @classmethod
    def of(cls, split: Split) -> Self:
        """Measure the series. Windows are built a few at a time."""
        count, n_channels, length = split.shape
        mean = np.empty((count, n_channels))
        std = np.empty((count, n_channels))
        flat_steps = np.empty((count, n_channels), np.int32)
        lengths = np.full((count, 1), length)
        has_nan = False
        for part in chunk_slices(split.shape, max(1, _CHUNK_VALUES // (n_channels * length))):
            X = split.windows[part].build() if split.windows else split.X[part]
            flat_steps[part] = longest_runs(X[:, :, 1:] == X[:, :, :-1]) + 1
            missing = np.isnan(X)
            if not missing.any():
                mean[part], std[part] = _mean_and_std(X, None)
                continue
            has_nan = True
            mean[part], std[part] = _mean_and_std(X, missing)
            if not split.windows:
                lengths[part, 0] = lengths_of(X)
        # Infinity is not judged here, because `prepare` refuses it.
        mean[np.isinf(mean)] = np.nan
        return cls(mean=mean, std=std, flat_steps=flat_steps, lengths=lengths, has_nan=has_nan)


@dataclass(frozen=True, eq=False)
class ChannelSummary:
    """What a model keeps of its training series. Each array's last axis is the channels.

    Attributes:
        shortest: The length of the shortest series.
        mean_range, std_range, rms_range: (2, d), the lowest and the highest of the series' means,
            standard deviations and root mean squares.
        mean, std, rms: The mean of the means, and the root mean square of the other two.
        span: The highest reading less the lowest.
        flat_share: The largest share of a series that was one run of equal readings.
        spacing: The usual number of steps from one reading to the next.
    """

    shortest: int
    mean_range: np.ndarray
    std_range: np.ndarray
    rms_range: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    rms: np.ndarray
    span: np.ndarray
    flat_share: np.ndarray
    spacing: np.ndarray

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, split: Split) -> Self:
        """Summarise the training series."""
        statistics = SeriesStatistics.of(split)
        rms = statistics.rms
        return cls(
            shortest=int(statistics.lengths.min()),
            mean_range=_range(statistics.mean),
            std_range=_range(statistics.std),
            rms_range=_range(rms),
            mean=_average(statistics.mean),
            std=root_mean_square(statistics.std),
            rms=root_mean_square(rms),
            span=_span(split),
            flat_share=(statistics.flat_steps / statistics.lengths).max(axis=0),
            spacing=reading_spacing(split),
        )


def root_mean_square(values: np.ndarray) -> np.ndarray:
    """Over the first axis, NaN aside."""
    return np.sqrt(_average(values**2))


def _average(values: np.ndarray) -> np.ndarray:
    # np.nanmean would warn of a channel that has no reading.
    return np.nansum(values, axis=0) / np.count_nonzero(~np.isnan(values), axis=0)


def _range(values: np.ndarray) -> np.ndarray:
    return np.stack([np.fmin.reduce(values), np.fmax.reduce(values)])


def _span(split: Split) -> np.ndarray:
    extremes = []
    for chunk in split.chunks():
        extremes.append(np.fmin.reduce(chunk.X, axis=(0, 2)))
        extremes.append(np.fmax.reduce(chunk.X, axis=(0, 2)))
    lowest, highest = _range(np.array(extremes, np.float64))
    return highest - lowest


def _mean_and_std(X: np.ndarray, missing: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    # Measuring from one of the readings avoids cancellation, and gives a constant exactly 0.
    origin = X[:, :, 0] if missing is None else np.fmax.reduce(X, axis=2)
    deviations = np.subtract(X, origin[:, :, None], dtype=np.float64)
    count = X.shape[2]
    if missing is not None:
        deviations[missing] = 0
        count -= np.count_nonzero(missing, axis=2)
    shift = np.einsum("ijk->ij", deviations) / count
    variance = np.einsum("ijk,ijk->ij", deviations, deviations) / count - shift**2
    return origin + shift, np.sqrt(np.maximum(variance, 0))
