"""What users pass to an estimator as X and y, turned into a Split."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from fusiongaf.data import Dataset, Prepared, Split, prepare
from fusiongaf.data.dataset import are_unnamed
from fusiongaf.data.validation import as_array
from fusiongaf.storage import fingerprint
from fusiongaf.messages import Message, Option

# One rate may be written in seconds down to nanoseconds, or in a spreadsheet's days.
_UNITS = (*(1e3**power for power in range(-3, 4)), 86400, 1 / 86400)


def as_split(X: Any, y: Any = None, groups: Any = None) -> Split:
    """Any accepted `X` as a Split. `y` and `groups`, where given, take the place of a Split's own."""
    if isinstance(X, Dataset):
        if X.test is not None:
            raise ValueError("this data set has two splits: pass its .train or its .test.")
        X = X.train
    if X is None:
        raise ValueError(
            "X is None. A data set has no .test unless its source is split: see fusiongaf.data.hold_out."
        )
    if isinstance(X, str | os.PathLike):
        raise ValueError(f"X is the path {os.fspath(X)!r}. Read it first, with fusiongaf.load.")
    split = X if isinstance(X, Split) else Split(as_array(X))
    if split.shape[2] == 0:
        raise ValueError(
            f"the series have 0 feature(s) (shape=({len(split)}, 0)) while a minimum of 1 is required."
        )
    if y is not None:
        split = replace(
            split, y=column_or_1d(y, warn=True) if np.asarray(y).ndim == 2 else np.asarray(y)
        )
    return split if groups is None else replace(split, groups=np.asarray(groups))


def as_labelled(X: Any, y: Any = None, groups: Any = None) -> Split:
    split = as_split(X, y, groups)
    if split.y is None:
        raise ValueError(
            "a classifier requires y to be passed, but the target y is None. "
            "For a table, name the column of labels with label=."
        )
    return split


def prepared_chunks(split: Split) -> Iterator[Prepared]:
    """The series, checked and filled. Windows come a few at a time, since together they can outgrow memory."""
    filled = 0
    for series in map(prepare, split.chunks() if split.windows and len(split) else [split]):
        filled += series.filled
        yield series
    if filled:
        warnings.warn(f"interpolated {filled} missing values.", stacklevel=2)


def as_seed(random_state: Any) -> int | None:
    """A seed for a run of its own. None stays None, so NumPy's global stream is left alone."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if not (
        random_state is None or (isinstance(random_state, int | np.integer) and random_state >= 0)
    ):
        raise ValueError(
            f"random_state must be None, a whole number from 0 up or a RandomState, got {random_state!r}."
        )
    return None if random_state is None else int(random_state)


def split_fingerprint(split: Split) -> str:
    """A digest of the series, their labels and their groups, which builds no window."""
    windows = split.windows
    arrays = (
        {"X": split.X}
        if not windows
        else {"X": windows.recording.values, "offsets": windows.offsets}
    )
    columns = [None if column is None else column.tolist() for column in (split.y, split.groups)]
    return fingerprint(repr([split.shape, split.channels, *columns]), arrays)


def match_channels(split: Split, names: Sequence[str]) -> Split:
    """Order the channels as `names`. Where either side has no names of its own, they go by position."""
    names, given = list(names), split.channels
    if sorted(given) == sorted(names):
        return split.with_channels(names)
    if split.unnamed or are_unnamed(names):
        if len(given) == len(names):
            return replace(split, channels=names)
        raise ValueError(
            f"the model takes {len(names)} channel(s) ({_listed(names)}), but the series have {len(given)} "
            f"({_listed(given)}). Series are (N, n) or (N, d, n), with time last."
        )
    missing, surplus = (
        [name for name in names if name not in given],
        [name for name in given if name not in names],
    )
    faults = [
        f"{kind}: {_listed(found)}"
        for kind, found in (("missing", missing), ("surplus", surplus))
        if found
    ]
    advice = "" if missing else " Pick the model's with columns=."
    raise ValueError(
        f"the channels differ from the model's ({_listed(names)}); {'; '.join(faults)}.{advice}"
    )


def check_rate(split: Split, trained: float | None) -> None:
    """Refuse a recording whose rows are further apart in time, or closer, than those that a model learned from."""
    if trained is None or split.interval is None:
        return
    if not any(0.8 <= split.interval / trained / unit <= 1.25 for unit in _UNITS):
        raise ValueError(
            Message(
                f"the rows are {split.interval:.4g} apart in time, and in the training recording {trained:.4g}. "
                "Resample to that rate or, if only the times' unit differs, pass ",
                Option("time", False),
                ".",
                kind="rate-mismatch",
            )
        )


def _listed(names: list[str]) -> str:
    return ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
