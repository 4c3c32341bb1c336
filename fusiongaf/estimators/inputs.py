"""What users pass to an estimator as X and y, turned into a Split."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from fusiongaf.data import Dataset, Prepared, Split, load, prepare
from fusiongaf.data.axes import describe_doubt, is_one_channel_last, may_be_time_first
from fusiongaf.data.dataset import are_unnamed, numbered_channels
from fusiongaf.data.errors import UnusableOption, listed
from fusiongaf.data.loading import is_frame
from fusiongaf.data.logs.rates import describe_interval, same_interval
from fusiongaf.data.missing import without_codes
from fusiongaf.data.validation import as_array, as_targets
from fusiongaf.options.checks import check_int
from fusiongaf.options.messages import Message, Option, as_message
from fusiongaf.storage import fingerprint

_NO_Y = "this estimator requires y to be passed, but the target y is None."


def as_split(X: Any, y: Any = None, groups: Any = None) -> Split:
    """Any accepted `X` as a Split to learn from. `y` and `groups` replace a Split's own."""
    if _holds_frames(X) and not _is_plain_matrix(X):
        split = _read_frames(X, {} if y is None else {"label": False})
        for note in map(as_message, split.notes):
            if note.kind == "left-out":
                warnings.warn(note, stacklevel=3)
    else:
        split = _read_arrays(X, channels=None)
    return _with_labels(_blank_missing(split, None), y, groups)


def as_labelled(X: Any, y: Any = None, groups: Any = None) -> Split:
    return require_labels(as_split(X, y, groups))


def as_new_split(
    X: Any, channels: Sequence[str], load_options: Mapping[str, Any], y: Any = None
) -> Split:
    """Any accepted `X` as a Split for a fitted model, with the model's channels in its order."""
    is_log = load_options.get("roles", {}).get("layout") == "log" or "window" in load_options
    # Numbered columns may be a log's sensors, or the steps of windows that are already cut.
    if _holds_frames(X) and (not _is_plain_matrix(X) or (is_log and X.shape[1] == len(channels))):
        split = _read_frames(X, _prediction_options(channels, load_options))
    else:
        split = _read_arrays(X, channels=len(channels))
    split = match_channels(split, channels)
    return _with_labels(_blank_missing(split, load_options.get("missing")), y, None)


def require_labels(split: Split) -> Split:
    if split.y is None:
        advice = " For a table, name the column of labels with "
        raise ValueError(Message(_NO_Y, advice, Option("label"), "."))
    return split


def require_targets(split: Split) -> Split:
    """The Split, with its targets checked and as float64."""
    if split.y is None:
        advice = " For a table, name the column of numbers with "
        raise ValueError(Message(_NO_Y, advice, Option("target"), "."))
    return replace(split, y=as_targets(split.y))


def load_for_model(model: Any, source: Any, **options: Any) -> Dataset:
    """Read new data as a fitted model's training data was read. `options` have the last word.

    The data needs no labels, and windows that have none are kept.
    """
    remembered = _prediction_options(model.channels_, model.load_options_)
    return _load_with_usable(source, remembered, options)


def upgrade_load_options(load_options: dict[str, Any], channels: Sequence[str]) -> dict[str, Any]:
    """Give roles to a model of windows from a file of version 0.1.0, which has none.

    Its channels are then read even if they look like counters or IDs, as they were in training.
    """
    is_old_log = "window" in load_options and "roles" not in load_options
    if not is_old_log or list(channels) == numbered_channels(len(channels)):
        return load_options
    return load_options | {"roles": {"columns": list(channels), "channel": False}}


def prepared_chunks(split: Split) -> Iterator[Prepared]:
    """The series, checked and filled. Windows come a few at a time, to save memory."""
    filled = 0
    for series in map(prepare, split.chunks() if split.windows and len(split) else [split]):
        filled += series.filled
        yield series
    if filled:
        warnings.warn(f"interpolated {filled} missing values.", stacklevel=2)


def as_seed(random_state: Any) -> int | None:
    """A seed for a run of its own. None stays None, so NumPy's global stream is left alone."""
    if random_state is None:
        return None
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return check_int("random_state", random_state, minimum=0)


def split_fingerprint(split: Split) -> str:
    """A digest of the series, their labels and their groups, which builds no window."""
    if split.windows:
        arrays = {"X": split.windows.recording.values, "offsets": split.windows.offsets}
    else:
        arrays = {"X": split.X}
    columns = [None if column is None else column.tolist() for column in (split.y, split.groups)]
    return fingerprint(repr([split.shape, split.channels, *columns]), arrays)


def match_channels(split: Split, names: Sequence[str]) -> Split:
    """Order the channels as `names`. If either side has no names of its own, go by position."""
    names = list(names)
    given = split.channels
    if sorted(given) == sorted(names):
        return split.with_channels(names)
    if split.unnamed or are_unnamed(names):
        if len(given) == len(names):
            return replace(split, channels=names)
        raise ValueError(
            f"the model takes {len(names)} channel(s) ({listed(names)}), but the series have "
            f"{len(given)} ({listed(given)}). Series are (N, n) or (N, d, n), with time last."
        )
    missing = [name for name in names if name not in given]
    surplus = [name for name in given if name not in names]
    parts: list[str | Option] = [f"the channels differ from the model's ({listed(names)})"]
    if missing:
        parts.append(f"; missing: {listed(missing)}")
    if surplus:
        parts.append(f"; surplus: {listed(surplus)}")
    if not missing:
        parts += [". Pick the model's with ", Option("columns", names)]
    raise ValueError(Message(*parts, "."))


def check_rate(split: Split, trained: float | None, trained_unit: float | None = None) -> None:
    """Refuse a recording whose rows are further apart in time, or closer, than in training.

    `trained_unit` is the seconds in one unit of `trained`, if that is known.
    """
    interval = split.interval
    if trained is None or interval is None:
        return
    if same_interval(interval, split.time_unit, trained, trained_unit):
        return
    parts: list[str | Option] = [
        f"the rows are {describe_interval(interval, split.time_unit)} apart in time, and in the "
        f"training recording {describe_interval(trained, trained_unit)}. "
    ]
    seconds = trained * (trained_unit or 1)
    if interval * (split.time_unit or 1) < seconds:
        parts += ["Load them with ", Option("rate", float(f"{1 / seconds:.6g}")), "."]
    else:
        parts += ["A slower recording lacks detail that the model needs."]
    parts += [" If only the times are wrong, pass ", Option("time", False), "."]
    raise ValueError(Message(*parts, kind="rate-mismatch"))


def _holds_frames(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return len(X) > 0 and all(map(is_frame, X))
    return is_frame(X)


def _is_plain_matrix(X: Any) -> bool:
    """Whether it is one frame whose columns are only numbered, and so is as good as an array."""
    if not hasattr(X, "shape") or getattr(getattr(X, "index", None), "nlevels", 1) > 1:
        return False
    return all(name in (at, f"column_{at}") for at, name in enumerate(X.columns))


def _read_frames(X: Any, options: dict[str, Any]) -> Split:
    try:
        split = _load_with_usable(X, options, {}).train
    except ValueError as error:
        message = as_message(error)
        if not message.options:
            raise
        advice = " These are options of fusiongaf.load: pass what it returns to the estimator."
        raise ValueError(Message(message, advice, kind=message.kind)) from None
    for note in map(as_message, split.notes):
        if note.kind in ("missing-codes", "resampled"):
            warnings.warn(note, stacklevel=4)
    return split


def _read_arrays(X: Any, channels: int | None) -> Split:
    """A Split, a Dataset, an array or a list of series. `channels` is a fitted model's count."""
    if isinstance(X, Dataset):
        if X.test is not None:
            raise ValueError("this data set has two splits: pass its .train or its .test.")
        X = X.train
    if X is None:
        raise ValueError(
            "X is None. A data set has no .test unless its source is split: "
            "see fusiongaf.data.hold_out."
        )
    if isinstance(X, str | os.PathLike):
        raise ValueError(f"X is the path {os.fspath(X)!r}. Read it first, with fusiongaf.load.")
    split = X if isinstance(X, Split) else Split(_with_time_last(X, channels))
    if split.shape[2] == 0:
        raise ValueError(
            f"the series have 0 feature(s) (shape=({len(split)}, 0)) "
            "while a minimum of 1 is required."
        )
    return split


def _with_time_last(X: Any, channels: int | None) -> np.ndarray:
    if isinstance(X, list | tuple) and all(np.shape(series)[1:] == (1,) for series in X):
        X = [np.asarray(series)[:, 0] for series in X] if channels in (None, 1) else X
    array = as_array(X)
    if array.shape[1] == channels:
        return array
    if is_one_channel_last(array):
        return array.reshape(len(array), 1, -1)
    if channels is None and may_be_time_first(array):
        raise ValueError(
            f"{describe_doubt(array)} If time comes before the channels, pass "
            "X.transpose(0, 2, 1). If it is last, pass fusiongaf.Split(X)."
        )
    return array


def _blank_missing(split: Split, codes: Sequence[float] | None) -> Split:
    """Make gaps of the codes for "no reading", unless `load` has seen to the same ones."""
    if "missing" in split.roles or (codes is None and "layout" in split.roles):
        return split
    split, notes = without_codes(split, codes)
    for note in map(as_message, notes):
        advice = "; if they are readings, fit on fusiongaf.Split(X, roles={'missing': []})"
        warnings.warn(f"{note.parts[0]}{advice if codes is None else ''}.", stacklevel=4)
    return split


def _with_labels(split: Split, y: Any, groups: Any) -> Split:
    if y is not None:
        labels = np.asarray(_align(split, y))
        split = replace(split, y=column_or_1d(y, warn=True) if labels.ndim == 2 else labels)
    if groups is not None:
        split = replace(split, groups=np.asarray(_align(split, groups)))
    return split


def _align(split: Split, values: Any) -> Any:
    """For a panel, match a pandas Series by its index, or take one value from each series' rows."""
    origin = split.origin
    if origin is None or "series" not in split.roles or split.windows:
        return values
    if len(values) == origin.height != len(split):
        series, rows = np.unique(origin.series_of_rows(), return_index=True)
        return np.asarray(values)[rows[series >= 0]]
    ids = origin.facts.get("id", split.groups)
    if hasattr(values, "loc") and ids is not None and len(values) == len(split):
        positions = {str(name): position for position, name in enumerate(values.index)}
        if positions.keys() == set(map(str, ids)) and len(positions) == len(split):
            return np.asarray(values)[[positions[str(name)] for name in ids]]
    return values


def _prediction_options(channels: Sequence[str], load_options: Mapping[str, Any]) -> dict[str, Any]:
    roles = {"channels": list(channels)} | load_options.get("roles", {}) | {"predicting": True}
    return {**load_options, "roles": roles}


def _load_with_usable(source: Any, remembered: dict[str, Any], given: dict[str, Any]) -> Dataset:
    """Load, without those of the `remembered` options that this source has no use for."""
    remembered = dict(remembered)
    while True:
        try:
            return load(source, **remembered | given)
        except UnusableOption as error:
            if error.option in given or error.option not in remembered:
                raise
            del remembered[error.option]
            if error.option == "window":
                remembered.pop("step", None)
            if error.option == "label":
                remembered["label"] = False
