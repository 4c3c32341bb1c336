"""Files of named arrays: NumPy's .npy and .npz, and MATLAB's. Nothing is unpickled."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from fusiongaf.data.axes import describe_doubt, is_one_channel_last, may_be_time_first
from fusiongaf.data.coded import Coded
from fusiongaf.data.dataset import Split, numbered_channels
from fusiongaf.data.errors import UnusableOption, either, fault, unusable
from fusiongaf.data.logs.log import Log
from fusiongaf.data.logs.reading import split_log
from fusiongaf.data.options import File, Options, names_column
from fusiongaf.data.validation import as_array, as_floats
from fusiongaf.data.zips import check_size
from fusiongaf.options.messages import Message, Option, as_message

KEYS = {
    "series": ("x", "data", "series", "signals", "samples"),
    "label": ("y", "label", "labels", "target", "targets"),
    "group": ("group", "groups", "subject", "subjects"),
}
"""The names under which each role's array is sought."""


def plain_key(key: str) -> str:
    """`X`, `X_train`, `Xtest` and `train_x` are all `x`."""
    return re.sub(r"[\W_]|train|test", "", key.lower())


def read_numpy(file: File) -> dict[str, np.ndarray]:
    """The arrays of a .npz by name, or the one of a .npy as "x"."""
    try:
        with file.open("rb") as stream:
            if file.suffix.lower() == ".npz":
                check_size(stream, "the file")
                stream.seek(0)
            loaded = np.load(stream, allow_pickle=False)
            return {"x": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, MemoryError) as error:
        problem = str(error)
        if "pickle" in problem:  # NumPy has no class of its own for this error.
            problem = (
                "this is not plain NumPy data, and nothing is unpickled. "
                "Save floats padded with NaN, and str labels."
            )
        raise fault(file, None, problem) from error


def split_arrays(file: File, arrays: dict[str, np.ndarray], options: Options) -> list[Split]:
    """The series among a file's arrays, or its training and test series."""
    options.allow(file, "label", "target", "group", "window", "step", "time_axis")
    channels = [str(name) for name in np.ravel(arrays.pop("channels", []))]
    parts = [part for part in ("train", "test") if any(part in key.lower() for key in arrays)]
    try:
        splits = [_Part(file, arrays, part, options).read(channels) for part in parts or [""]]
    except UnusableOption:
        raise
    except ValueError as error:
        raise fault(file, None, as_message(error)) from error
    unused = (f"arrays left out: {', '.join(arrays)}",) if arrays else ()
    return [options.narrow(replace(split, notes=split.notes + unused), file) for split in splits]


class _Part:
    """Takes the arrays of one part ("train", "test" or "") out of a file's arrays."""

    def __init__(
        self, file: File, arrays: dict[str, np.ndarray], part: str, options: Options
    ) -> None:
        self.file = file
        self.arrays = arrays
        self.part = part
        self.options = options

    def read(self, channels: list[str]) -> Split:
        options = self.options
        X = self._take_series()
        if options.target is None:
            y = self._take("label", "label", options.label)
        else:
            y = as_floats(self._take("label", "target", options.target)).astype(np.float64)
        groups = self._take("group", "group", options.group)
        if y is None and options.label is None and not options.roles:
            self._ask_for_label(len(X))
        if options.window is not None:
            split = self._cut(X, y, groups, channels)
        else:
            X, roles, notes = self._put_time_last(X, len(channels))
            split = Split(as_array(np.atleast_2d(X)), y, groups, channels, notes=notes, roles=roles)
        if options.target is None:
            return split
        return replace(split, roles=split.roles | {"target": options.target})

    def _take(self, role: str, option: str, wanted: object = None) -> np.ndarray | None:
        names = (plain_key(str(wanted)),) if names_column(wanted) else KEYS[role]
        for key in self.arrays:
            if self.part in key.lower() and plain_key(key) in names:
                array = self.arrays.pop(key)
                if role != "series" and array.shape[1:] == (1,):
                    array = array[:, 0]
                return np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array
        if names_column(wanted):
            problem = (
                f" names no array {wanted!r}. Beside the series there are {list(self.arrays)}."
            )
            raise unusable(self.file, Option(option), problem)
        return None

    def _take_series(self) -> np.ndarray:
        arrays = self.arrays
        X = self._take("series", "")
        if X is None:
            keys = [key for key in arrays if self.part in key.lower() and arrays[key].ndim > 1]
            if len(keys) != 1:
                raise ValueError(
                    f"which of {list(arrays)} holds the series? "
                    "Save it as X, or as X_train and X_test."
                )
            X = arrays.pop(keys[0])
        if not X.size or not X.ndim:
            raise ValueError(f"the array of shape {X.shape} holds no series.")
        return X

    def _ask_for_label(self, count: int) -> None:
        keys = [key for key, array in self.arrays.items() if array.shape == (count,)]
        if keys:
            options = either([*(Option("label", key) for key in keys), Option("label", False)])
            question = "which array is the label? Pass "
            raise ValueError(Message(question, options, ".", kind="ambiguous"))

    def _put_time_last(
        self, X: np.ndarray, named_channels: int
    ) -> tuple[np.ndarray, dict[str, Any], tuple[str, ...]]:
        """The series as (N, d, n), what to remember of their axes, and a note."""
        if X.ndim != 3:
            return X, {}, ()
        remembered = self.options.roles or {}
        axis = self.options.time_axis or remembered.get("time_axis")
        roles = {} if axis is None else {"time_axis": axis}
        # Names for the channels, or a model that is trained, say which axis they are on.
        count = named_channels or len(remembered.get("channels", []))
        if axis is None and count != X.shape[1]:
            if is_one_channel_last(X) or named_channels == X.shape[2]:
                axis = 1
            elif may_be_time_first(X):
                raise ValueError(
                    Message(
                        describe_doubt(X),
                        " Pass ",
                        Option("time_axis", 1),
                        " if time comes before the channels, or ",
                        Option("time_axis", 2),
                        " if it is last.",
                        kind="ambiguous",
                    )
                )
        if axis != 1:
            return X, roles, ()
        note = f"the array of shape {X.shape} was read as (series, time, channels)"
        return np.ascontiguousarray(X.transpose(0, 2, 1)), roles, (note,)

    def _cut(
        self, X: np.ndarray, y: np.ndarray | None, groups: np.ndarray | None, channels: list[str]
    ) -> Split:
        expected = " needs readings (steps,) or (steps, d)"
        if X.ndim > 2:
            raise unusable(self.file, Option("window"), f"{expected}; got {X.shape}.")
        if any(column is not None and column.shape != X.shape[:1] for column in (y, groups)):
            problem = f"{expected}, with a label for each step; got {X.shape}."
            raise ValueError(Message(Option("window"), problem))
        values = as_floats(X).reshape(len(X), -1)
        is_target = self.options.target is not None
        tags = {} if groups is None else {"group": Coded.of(groups)}
        log = Log(
            values=values,
            channels=channels or numbered_channels(values.shape[1]),
            height=len(values),
            labels=None if y is None or is_target else Coded.of(y, y != y),
            targets=y if is_target else None,
            keys=list(tags.values()),
            tags=tags,
        )
        split = split_log(log, self.options)
        return replace(split, roles={"channels": channels}) if channels else split
