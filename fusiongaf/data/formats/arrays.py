"""NumPy's .npy and .npz. Nothing is unpickled."""

import re
from dataclasses import replace

import numpy as np

from fusiongaf.data.dataset import Split
from fusiongaf.data.options import File, Options, UnusableOption, fault
from fusiongaf.data.validation import as_array, as_floats
from fusiongaf.data.windowing import Coded, cut
from fusiongaf.data.zips import check_size

_KEYS = {
    "series": ("x", "data", "series", "signals", "samples"),
    "label": ("y", "label", "labels", "target", "targets"),
    "group": ("group", "groups", "subject", "subjects"),
}


def read_arrays(file: File, options: Options) -> list[Split]:
    """The file's series, or its training and test series."""
    options.allow(file, "label", "group", "window", "step")
    try:
        arrays = _read(file)
        channels = [str(name) for name in np.ravel(arrays.pop("channels", []))]
        parts = [part for part in ("train", "test") if any(part in key.lower() for key in arrays)] or [""]
        splits = [_take(arrays, part, channels, options) for part in parts]
    except UnusableOption as error:
        raise UnusableOption(str(fault(file, None, str(error))), error.option) from error
    except (ValueError, EOFError, MemoryError) as error:
        message = str(error)
        if "pickle" in message:
            message = (
                "this is not plain NumPy data, and nothing is unpickled. Save floats padded with NaN, and str labels."
            )
        raise fault(file, None, message) from error
    unused = (f"arrays left out: {', '.join(arrays)}",) if arrays else ()
    return [replace(split, notes=split.notes + unused) for split in splits]


def _read(file: File) -> dict[str, np.ndarray]:
    with file.open("rb") as stream:
        if file.suffix.lower() == ".npz":
            check_size(stream, "the file")
            stream.seek(0)
        loaded = np.load(stream, allow_pickle=False)
        return {"x": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)


def _take(arrays: dict[str, np.ndarray], part: str, channels: list[str], options: Options) -> Split:
    """Remove one part's arrays, which are named as X, X_train, Xtrain or train_x, and make a Split of them."""

    def take(role: str, wanted: object = None) -> np.ndarray | None:
        names = _KEYS[role] if wanted is None else (re.sub(r"[\W_]|train|test", "", str(wanted).lower()),)
        for key in arrays:
            if part in key.lower() and re.sub(r"[\W_]", "", key.lower().replace(part, "")) in names:
                array = arrays.pop(key)
                array = array[:, 0] if role != "series" and array.shape[1:] == (1,) else array
                return np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array
        if wanted is not None and wanted is not False:
            raise UnusableOption(
                f"{role}={wanted!r} names no array. Besides the series, there are {list(arrays)}.", role
            )
        return None

    X = take("series")
    if X is None:
        if len(candidates := [key for key in arrays if part in key.lower() and arrays[key].ndim > 1]) != 1:
            raise ValueError(f"which of {list(arrays)} holds the series? Save it as X, or as X_train and X_test.")
        X = arrays.pop(candidates[0])
    y, groups = take("label", options.label), take("group", options.group)
    if not X.size or not X.ndim:
        raise ValueError(f"the array of shape {X.shape} holds no series.")
    if y is None and options.label is None and (vectors := [key for key in arrays if arrays[key].shape == X.shape[:1]]):
        raise ValueError(f"which array is the label? Pass label= with one of {vectors}, or label=False.")
    if options.window is None:
        return Split(as_array(np.atleast_2d(X)), y, groups, channels)

    if X.ndim > 2:
        raise UnusableOption(f"window= needs readings (steps,) or (steps, d); got {X.shape}.", "window")
    if any(column is not None and column.shape != X.shape[:1] for column in (y, groups)):
        raise ValueError(f"window= needs readings (steps,) or (steps, d), with a label for each step; got {X.shape}.")
    labels = None if y is None else Coded.of(y, y != y)
    keys = [] if groups is None else [Coded.of(groups)]
    return cut(as_floats(X).reshape(len(X), -1), options, labels, keys, channels=channels)
