"""Files that hold one recording as arrays: sound, MATLAB and NumPy."""

import io
import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fusiongaf.data.dataset import numbered_channels
from fusiongaf.data.errors import fault, listed
from fusiongaf.data.formats.arrays import KEYS, plain_key
from fusiongaf.data.options import TABLE_OPTIONS, File, Options
from fusiongaf.data.tables.frames import make_table
from fusiongaf.data.tables.header import Header
from fusiongaf.data.tables.names import role_of
from fusiongaf.data.tables.table import Table
from fusiongaf.data.validation import as_floats

_RATE_NAME = re.compile(r"(?i)(.*\.)?(fs|sr|s?rate|sfreq|sampl(e|ing)_?(rate|freq|frequency))")
_MOST_CHANNELS = 1024


def open_sound(file: File, options: Options) -> Table:
    """A .wav or .flac file, with its samples scaled to run from −1 to 1."""
    import soundfile

    try:
        samples, rate = soundfile.read(
            io.BytesIO(file.read_bytes()), dtype="float32", always_2d=True
        )
    except soundfile.LibsndfileError as error:
        raise fault(file, None, f"cannot be read as sound: {error.error_string}") from error
    columns = dict(zip(numbered_channels(samples.shape[1]), samples.T, strict=True))
    return _make_table(file, columns, rate, options, is_signal=True)


def open_array(file: File, array: np.ndarray, options: Options) -> Table:
    """One recording, whose longer axis is time."""
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf":
        problem = (
            f"expected one recording, (steps,) or (steps, d); got {array.dtype} {array.shape}."
        )
        raise fault(file, None, problem)
    channels = _channels_of(as_floats(array))
    columns = dict(zip(numbered_channels(len(channels)), channels, strict=True))
    return _make_table(file, columns, None, options, is_signal=True)


def read_matlab(file: File) -> dict[str, np.ndarray]:
    """A .mat file's arrays, without axes of length 1. A structure's field is `name.field`."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        variables = loadmat(io.BytesIO(file.read_bytes()), simplify_cells=True)
    except NotImplementedError as error:
        problem = "version 7.3 of MATLAB's format is not supported. Save it with save(..., '-v7')."
        raise fault(file, None, problem) from error
    except (MatReadError, ValueError, TypeError, IndexError, OSError) as error:
        raise fault(file, None, f"cannot be read as a MATLAB file: {error}") from error
    return _flatten({name: value for name, value in variables.items() if not name.startswith("__")})


def holds_series(arrays: dict[str, np.ndarray]) -> bool:
    """Whether a file's arrays are many series with their labels, and not one recording."""
    if any(array.ndim == 3 for array in arrays.values()):
        return True
    has_matrix = any(plain_key(key) in KEYS["series"] and arrays[key].ndim == 2 for key in arrays)
    return has_matrix and any(plain_key(key) in KEYS["label"] for key in arrays)


def open_matlab(file: File, arrays: dict[str, np.ndarray], options: Options) -> Table:
    """The longest arrays are the columns. A number such as `fs` is the rate."""
    lengths = Counter(max(array.shape) for array in arrays.values() if array.ndim in (1, 2))
    if not lengths:
        raise fault(file, None, f"found no recording among the variables {list(arrays)}.")
    steps = max(lengths)
    columns: dict[str, np.ndarray] = {}
    left_out = []
    rate = None
    for name, array in arrays.items():
        is_numeric = array.dtype.kind in "biuf"
        if array.ndim == 1 and len(array) == steps and array.dtype.kind != "c":
            columns[name] = array
        elif array.ndim == 2 and max(array.shape) == steps and is_numeric:
            columns |= {f"{name}_{at}": channel for at, channel in enumerate(_channels_of(array))}
        elif array.ndim == 0 and is_numeric and _RATE_NAME.fullmatch(name) and array > 0:
            rate = float(array)
        else:
            left_out.append(name)
    if any(role_of(name) == "time" for name in columns):
        rate = None
    table = _make_table(file, columns, rate, options, is_signal=False)
    if left_out:
        table.notes.append(f"variables left out: {listed(left_out)}")
    return table


def _flatten(variables: dict[str, Any], prefix: str = "") -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for name, value in variables.items():
        if isinstance(value, dict):
            arrays |= _flatten(value, f"{prefix}{name}.")
            continue
        array = np.array(value, dtype=object if isinstance(value, list) else None)
        if array.dtype == object and all(isinstance(item, str) for item in array.flat):
            array = array.astype(str)
        if array.dtype.kind == "U":
            array = np.char.strip(array)  # MATLAB pads the rows of text with spaces.
        # What is neither numbers nor text is kept by name alone, for the note.
        arrays[prefix + name] = np.array("") if array.dtype == object else array
    return arrays


def _channels_of(array: np.ndarray) -> np.ndarray:
    """One recording as (d, steps)."""
    array = np.atleast_2d(array)
    return array.T if array.shape[0] > array.shape[1] else array


def _make_table(
    file: File,
    columns: dict[str, np.ndarray],
    rate: float | None,
    options: Options,
    *,
    is_signal: bool,
) -> Table:
    options.allow(file, *TABLE_OPTIONS)
    if not 0 < len(columns) <= _MOST_CHANNELS:
        raise fault(
            file, None, f"expected one recording, but it would have {len(columns)} channels."
        )
    frame = pl.DataFrame({name: np.ascontiguousarray(values) for name, values in columns.items()})
    options = replace(options, layout="log")
    if rate is not None:
        frame = frame.with_columns(time=np.arange(len(frame)) / rate)
        options = replace(options, time_unit="s")
    header = Header(str(file), frame.columns, frame.width)
    table = make_table(frame, header, options, lambda row: f"{file}, sample {row}", keep_rows=True)
    table.options = replace(table.options, layout="log")
    table.is_signal = is_signal
    return table
