"""The one check of series and labels, for every estimator and command."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fusiongaf.data.dataset import Split, chunk_slices
from fusiongaf.data.gaps import gaps_of, interpolate, join_padded, lengths_of
from fusiongaf.options.checks import must_be
from fusiongaf.options.messages import Message, Option


@dataclass(frozen=True, eq=False)
class Prepared:
    """Series that are ready to image.

    Attributes:
        X: (N, d, n), contiguous, float32 or float64. Finite up to each length and NaN after it.
        lengths: (N,), int64.
        filled: How many values were interpolated.
    """

    X: np.ndarray
    lengths: np.ndarray
    filled: int


def prepare(X: Any) -> Prepared:
    """Check series, measure their lengths and interpolate their gaps.

    `X` is an array (N, n) or (N, d, n), a list of series (n,) or (d, n) of any lengths, or a Split.
    It is never changed, and it is not copied when it is already in form.
    """
    split = X if isinstance(X, Split) else Split(as_array(X))
    if 0 in split.shape:
        raise ValueError(
            f"expected at least one series, channel and time step, got shape {split.shape}."
        )
    values = np.ascontiguousarray(as_floats(split.X))
    if np.isfinite(values).all():
        return Prepared(values, np.full(len(values), values.shape[2], np.int64), 0)

    _refuse(np.isinf(values), split, "holds infinity", "Write NaN for a missing value.")
    lengths = series_lengths(split)
    gaps = gaps_of(values, lengths)
    if split.windows:
        values = split.windows.build(filled=True)
    elif gaps.any():
        values = values.copy()
        for part in chunk_slices(values.shape):
            interpolate(values[part], gaps[part])
    _refuse(
        np.isnan(values[:, :, 0]), split, "is all NaN", "Leave out that series or that channel."
    )
    return Prepared(values, lengths, int(np.count_nonzero(gaps)))


def series_lengths(split: Split) -> np.ndarray:
    """Each series' length. A window is always whole: NaN at its end is a gap."""
    if split.windows:
        return np.full(len(split), split.shape[2], np.int64)
    return lengths_of(split.X)


def as_array(X: Any) -> np.ndarray:
    """Series as floats (N, d, n), the shorter ones padded with NaN."""
    if hasattr(X, "toarray"):
        raise TypeError("sparse input is not supported; pass X.toarray().")
    if _is_list_of_series(X):
        return _join_series(X)
    values = as_floats(X)
    if values.ndim not in (2, 3):
        raise ValueError(
            f"expected series of shape (N, n) or (N, d, n), got {values.shape}. "
            "Reshape your data: a single series x is x[None]."
        )
    return values[:, None] if values.ndim == 2 else values


def as_floats(values: Any) -> np.ndarray:
    """Numbers as float32 where that loses nothing of their type, and otherwise as float64."""
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported in a series.")
    if array.dtype.kind in "mM":
        raise ValueError("Date and time data not supported in a series.")
    fits_float32 = array.dtype.kind in "biuf" and np.can_cast(array.dtype, np.float32)
    try:
        array = array.astype(np.float32 if fits_float32 else np.float64, copy=False)
    except ValueError as error:
        raise ValueError(f"series must hold numbers: {error}") from error
    return np.where(values.mask, np.nan, array) if np.ma.isMaskedArray(values) else array


def encode_labels(y: Any, classes: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes and each label's position among them: `classes[codes]` is `y`.

    Given the `classes` of a training set, it encodes by those, and refuses any other label.
    """
    if y is None:
        problem = "there are no labels: y is None. For a table, name their column with "
        raise ValueError(Message(problem, Option("label"), "."))
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"expected one label for each series, got y of shape {labels.shape}.")
    try:
        missing = labels != labels
        if labels.dtype == object:
            missing |= np.equal(labels, np.array(None))
        if missing.any():
            raise ValueError(f"the label of series {missing.argmax()} is missing (NaN or None).")
        found, codes = np.unique(labels, return_inverse=True)
    except TypeError as error:
        problem = f"labels must be all text or all numbers, with none missing: {error}"
        raise ValueError(problem) from error
    if classes is None:
        return found, codes.astype(np.int64)

    positions = {label: position for position, label in enumerate(classes.tolist())}
    unknown = [label for label in found.tolist() if label not in positions]
    if unknown:
        raise ValueError(f"labels {unknown} are not among the classes {classes.tolist()}.")
    return classes, np.array([positions[label] for label in found.tolist()], np.int64)[codes]


def as_targets(y: np.ndarray) -> np.ndarray:
    """A regressor's targets, as finite float64 values. Files often give their numbers as text."""
    if y.dtype.kind in "cmM":
        raise ValueError(f"the targets must be real numbers, got {y.dtype}. Convert them first.")
    try:
        targets = y.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"the targets must be numbers: {error}. To predict classes, use a classifier."
        ) from None
    is_finite = np.isfinite(targets)
    if not is_finite.all():
        raise ValueError(f"the target of series {is_finite.argmin()} is NaN or infinite.")
    return targets


def class_weights(class_weight: Any, classes: np.ndarray, codes: np.ndarray) -> tuple[float, ...]:
    """A weight for each class, from None, "balanced" or a dict. Over the series they average 1."""
    counts = np.bincount(codes, minlength=len(classes))
    labels = classes.tolist()
    if class_weight is None or isinstance(class_weight, Mapping):
        given = class_weight or {}
        unknown = [label for label in given if label not in labels]
        if unknown:
            problem = f" names {unknown}, which are not among the classes {labels}."
            raise ValueError(Message(Option("class_weight", bare=True), problem))
        weights = np.array([given.get(label, 1) for label in labels], float)
    elif isinstance(class_weight, str) and class_weight == "balanced":
        weights = 1 / np.maximum(counts, 1)
    else:
        expected = "None, 'balanced' or a dict from label to weight"
        raise ValueError(must_be("class_weight", expected, class_weight))
    total = weights @ counts
    if not (weights.min() >= 0 and 0 < total < np.inf):
        raise ValueError(
            f"class weights must be finite, from 0 up and not all 0; got {class_weight!r}."
        )
    return tuple((weights * len(codes) / total).tolist())


def _is_list_of_series(X: Any) -> bool:
    holds_objects = getattr(X, "dtype", None) == np.dtype(object) and X.ndim == 1
    if not (isinstance(X, list | tuple) or holds_objects):
        return False
    return len(X) > 0 and all(np.ndim(series) in (1, 2) for series in X)


def _join_series(X: Any) -> np.ndarray:
    parts = [np.atleast_2d(as_floats(series))[None] for series in X]
    channels = parts[0].shape[1]
    for index, part in enumerate(parts):
        if part.shape[1] != channels:
            raise ValueError(
                f"series {index} has {part.shape[1]} channels and series 0 has {channels}. "
                "Each series is (n,) or (d, n), with time last."
            )
    return join_padded(parts)


def _refuse(faulty: np.ndarray, split: Split, problem: str, advice: str) -> None:
    """Name the first series and channel that the mask `faulty` marks, if it marks any."""
    if not faulty.any():
        return
    series, channel, *_ = np.unravel_index(faulty.argmax(), faulty.shape)
    which = f"series {series}"
    if split.starts is not None:
        which = f"the window at row {split.starts[series]}"
    raise ValueError(f"{which} {problem} in {split.channels[channel]}. {advice}")
