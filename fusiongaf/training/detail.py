"""Features of what an image of a whole series shows, and of the finer detail that it loses."""

from typing import NamedTuple

import numpy as np

from fusiongaf.data import Split, prepare

_QUANTILES = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)
_WAVEFORM_BANDS = 16
_ENVELOPE_BANDS = 48
_FLOOR = 1e-6  # under every logarithm; the series have a variance of 1


class Scales(NamedTuple):
    """Series split at the width of a pixel. Neither part depends on level or amplitude.

    Attributes:
        levels: (N, 2 d), each channel's mean and deviation.
        coarse: (N, features), of the means under each pixel.
        fine: (N, features), of what those means leave.
        fine_share: (N, d), the share of each channel's variance that is finer than a pixel.
    """

    levels: np.ndarray
    coarse: np.ndarray
    fine: np.ndarray
    fine_share: np.ndarray

    @property
    def mostly_fine(self) -> bool:
        """Whether most of a typical channel's variance is finer than a pixel, as in vibration."""
        return bool(np.mean(self.fine_share > 0.5) >= 0.5)


def split_scales(split: Split, size: int) -> Scales:
    """Describe each series at the scale of an image of `size` pixels a side, and below it."""
    rows = []
    for series in map(prepare, split.chunks()):
        for x, length in zip(series.X, series.lengths, strict=True):
            rows.append(_split_one(x[:, :length].astype(np.float64), size))
    return Scales(*(np.stack(part) for part in zip(*rows, strict=True)))


def _split_one(x: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    if x.shape[1] < size:
        x = x.repeat(size, axis=1)
    levels = np.concatenate([x.mean(axis=1), x.std(axis=1)])
    x = x - x[:, :1]  # a constant channel becomes exactly zero
    deviation = x.std(axis=1, keepdims=True)
    x = (x - x.mean(axis=1, keepdims=True)) / np.where(deviation > 0, deviation, 1)
    edges = np.arange(size + 1) * x.shape[1] // size
    widths = np.diff(edges)
    means = np.add.reduceat(x, edges[:-1], axis=1) / widths
    residual = x - means.repeat(widths, axis=1)

    coarse = [means, np.diff(means), _quantiles(means), _quantiles(np.diff(means))]
    coarse.append(abs(np.fft.rfft(means)))

    power = residual**2
    fine_share = power.mean(axis=1)
    envelope = power / (fine_share[:, None] + _FLOOR)
    pixel_envelope = np.add.reduceat(envelope, edges[:-1], axis=1) / widths
    fine = [
        _log_band_powers(residual, _WAVEFORM_BANDS),
        _log_band_powers(np.sqrt(envelope), _ENVELOPE_BANDS),
        _quantiles(envelope),
        _quantiles(pixel_envelope),
    ]
    return levels, np.hstack(coarse).ravel(), np.hstack(fine).ravel(), fine_share


def _quantiles(x: np.ndarray) -> np.ndarray:
    return np.quantile(x, _QUANTILES, axis=1).T


def _log_band_powers(x: np.ndarray, bands: int) -> np.ndarray:
    """The periodogram's mean in bands of equal width on a logarithmic scale, (d, bands)."""
    periodogram = abs(np.fft.rfft(x)) ** 2 / x.shape[1]
    frequencies = periodogram.shape[1]
    starts = np.geomspace(1, frequencies, bands, endpoint=False).astype(int)
    widths = np.diff(starts, append=frequencies).clip(min=1)
    return np.log(np.add.reduceat(periodogram, starts, axis=1) / widths + _FLOOR)
