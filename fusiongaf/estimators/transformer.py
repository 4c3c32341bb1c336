"""`fuse` as a step of a scikit-learn pipeline."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fusiongaf.data import Split, prepare
from fusiongaf.estimators.inputs import as_new_split, as_split, prepared_chunks
from fusiongaf.imaging import fuse
from fusiongaf.options.checks import check_choice, must_be
from fusiongaf.options.imaging import OPTIONS, Norm, Resize, Strategy, Threshold

_DTYPES = {"float16": torch.float16, "float32": torch.float32, "float64": torch.float64}
# An outlier, such as -9999, lies outside the middle 98% of values by this many times their range.
_OUTLIER_DISTANCE = 10


def learn_range(split: Split) -> np.ndarray:
    """Each channel's lowest and highest value without its outliers, in the shape (2, channels)."""
    channels = np.moveaxis(prepare(split).X, 1, 0)
    return np.array([_channel_range(channel) for channel in channels]).T


def _channel_range(channel: np.ndarray) -> tuple[float, float]:
    values = channel[~np.isnan(channel)].astype(np.float64)
    low = np.quantile(values, 0.01, method="higher")
    high = np.quantile(values, 0.99, method="lower")
    if low < high:
        margin = _OUTLIER_DISTANCE * (high - low)
        values = values[(low - margin <= values) & (values <= high + margin)]
    low = values.min()
    high = values.max()
    if low < high:
        return low, high
    margin = max(abs(low), 1)  # A constant channel still needs a range.
    return low - margin, high + margin


class FusionTransformer(TransformerMixin, BaseEstimator):
    """Turn series into images, with NumPy arrays in and out.

    It takes `(N, n)`, `(N, d, n)`, a list or a Split, and gives `(N, F * d, size, size)` for F
    fields. Trailing NaN make a shorter series, and gaps are interpolated. The options are `fuse`'s,
    except for these:

    Args:
        data_range: As in `fuse`, or "learn" to take each channel's range from the series given to
            `fit`.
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
        norm: Norm = "l2",
        threshold: Threshold = None,
        percentage: float = 10,
        normalize: bool = True,
        sample_range: tuple[float, float] = (-1, 1),
        data_range: Any = None,
        resize: Resize = "bilinear",
        overlapping: bool = False,
        n_bins: int = 8,
        strategy: Strategy = "quantile",
        flatten: bool = False,
        dtype: Any = "float32",
    ) -> None:
        self.size = size
        self.fields = fields
        self.dimension = dimension
        self.time_delay = time_delay
        self.norm = norm
        self.threshold = threshold
        self.percentage = percentage
        self.normalize = normalize
        self.sample_range = sample_range
        self.data_range = data_range
        self.resize = resize
        self.overlapping = overlapping
        self.n_bins = n_bins
        self.strategy = strategy
        self.flatten = flatten
        self.dtype = dtype

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the channels and, if asked, learn their ranges."""
        split = as_split(X)
        data_range = learn_range(split) if self._learns_range() else self.data_range
        # An empty batch costs nothing and meets every check, so bad options fail here.
        self._fuse(np.empty((0, *split.shape[1:])), np.empty(0), data_range)
        self.channels_ = list(split.channels)
        self.load_options_ = split.load_options
        self.data_range_ = data_range
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The images. Only a learned range needs `fit` first."""
        check_is_fitted(self)
        if hasattr(self, "channels_"):
            split = as_new_split(X, self.channels_, self.load_options_)
        else:
            split = as_split(X)
        data_range = self.data_range_ if self._learns_range() else self.data_range
        parts = [self._fuse(chunk.X, chunk.lengths, data_range) for chunk in prepared_chunks(split)]
        images = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return images.reshape(len(images), -1) if self.flatten else images

    def _learns_range(self) -> bool:
        if not isinstance(self.data_range, str):
            return False
        if self.data_range != "learn":
            raise ValueError(must_be("data_range", "None, 'learn' or (low, high)", self.data_range))
        return True

    def _fuse(self, X: np.ndarray, lengths: np.ndarray, data_range: Any) -> np.ndarray:
        dtype = check_choice("dtype", np.dtype(self.dtype).name, tuple(_DTYPES))
        unequal = (lengths < X.shape[2]).any()
        images = fuse(
            X,
            lengths=lengths if unequal else None,
            data_range=data_range,
            dtype=_DTYPES[dtype],
            **{name: getattr(self, name) for name in OPTIONS},
        )
        return images.numpy()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        tags.requires_fit = isinstance(self.data_range, str)
        tags.transformer_tags.preserves_dtype = []
        return tags
