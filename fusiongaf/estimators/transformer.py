"""`fuse` as a step of a scikit-learn pipeline."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fusiongaf.data import Split, prepare
from fusiongaf.estimators.inputs import as_split, match_channels, prepared_chunks
from fusiongaf.imaging import fuse

_DTYPES = {"float16": torch.float16, "float32": torch.float32, "float64": torch.float64}
_FENCE = 10  # a value this many spreads beyond the middle 98% is a stray, such as -9999


def learn_range(split: Split) -> np.ndarray:
    """Each channel's extremes, (2, d), strays left out."""
    ends = []
    for channel in np.moveaxis(prepare(split).X, 1, 0):
        values = channel[~np.isnan(channel)].astype(np.float64)
        low, high = np.quantile(values, 0.01, method="higher"), np.quantile(values, 0.99, method="lower")
        if low < high:
            values = values[(low - _FENCE * (high - low) <= values) & (values <= high + _FENCE * (high - low))]
        low, high = values.min(), values.max()
        ends.append((low, high) if low < high else (low - max(abs(low), 1), high + max(abs(high), 1)))
    return np.array(ends).T


class FusionTransformer(TransformerMixin, BaseEstimator):
    """Series to images, NumPy in and out: `(N, n)`, `(N, d, n)`, a list or a Split, to `(N, F * d, size, size)`.

    Trailing NaN make a shorter series, and gaps are interpolated. Options are `fuse`'s, but for these:

    Args:
        data_range: As in `fuse`, or "learn" to take each channel's range from the series given to `fit`.
        flatten: Give `(N, F * d * size * size)`, as most scikit-learn estimators expect.
        dtype: A NumPy float type.

    Attributes:
        channels_: The channels' names, in the order of the images.
        data_range_: The range in use, or None.
    """

    def __init__(
        self,
        size: int | None = 64,
        *,
        fields: Sequence[str] = ("gasf", "gadf", "rp"),
        dimension: int = 3,
        time_delay: int = 4,
        norm: str = "l2",
        threshold: float | str | None = None,
        percentage: float = 10,
        normalize: bool = True,
        sample_range: tuple[float, float] = (-1, 1),
        data_range: Any = None,
        resize: str = "bilinear",
        n_bins: int = 8,
        strategy: str = "quantile",
        flatten: bool = False,
        dtype: Any = "float32",
    ) -> None:
        self.size, self.fields, self.resize, self.flatten, self.dtype = size, fields, resize, flatten, dtype
        self.dimension, self.time_delay, self.norm = dimension, time_delay, norm
        self.threshold, self.percentage, self.normalize = threshold, percentage, normalize
        self.sample_range, self.data_range, self.n_bins, self.strategy = sample_range, data_range, n_bins, strategy

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the channels and, if asked, learn their ranges."""
        split = as_split(X)
        data_range = learn_range(split) if self._learns() else self.data_range
        self._fuse(np.empty((0, *split.shape[1:])), np.empty(0), data_range)  # bad options fail here
        self.channels_, self.data_range_ = list(split.channels), data_range
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The images. Only a learned range needs `fit` first."""
        check_is_fitted(self)
        split = as_split(X)
        chunks = prepared_chunks(match_channels(split, self.channels_) if hasattr(self, "channels_") else split)
        data_range = self.data_range_ if self._learns() else self.data_range
        parts = [self._fuse(series.X, series.lengths, data_range) for series in chunks]
        images = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return images.reshape(len(images), -1) if self.flatten else images

    def _learns(self) -> bool:
        if isinstance(self.data_range, str) and self.data_range != "learn":
            raise ValueError(f"data_range must be None, 'learn' or (low, high); got {self.data_range!r}.")
        return isinstance(self.data_range, str)

    def _fuse(self, X: np.ndarray, lengths: np.ndarray, data_range: Any) -> np.ndarray:
        options = {name: getattr(self, name) for name in _PASSED_ON}
        if (name := np.dtype(self.dtype).name) not in _DTYPES:
            raise ValueError(f"dtype must be one of {', '.join(_DTYPES)}; got {name}.")
        unequal = lengths if (lengths < X.shape[2]).any() else None
        return fuse(X, lengths=unequal, data_range=data_range, dtype=_DTYPES[name], **options).numpy()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        tags.requires_fit, tags.transformer_tags.preserves_dtype = isinstance(self.data_range, str), []
        return tags


_PASSED_ON = FusionTransformer().get_params().keys() - {"data_range", "flatten", "dtype"}
