"""`load`: any source to a Dataset."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from fusiongaf.data.dataset import Dataset
from fusiongaf.data.generated import GENERATED
from fusiongaf.data.options import Column, Options


def load(
    source: str | os.PathLike[str],
    *,
    label: Column | Literal[False] | None = None,
    window: int | None = None,
    step: int | None = None,
    group: Column | Literal[False] | None = None,
    columns: Sequence[Column] | None = None,
    time: Column | Literal[False] | None = None,
    max_gap: float = Options.max_gap,
    header: bool | None = None,
    skip: int = 0,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read time series from a file, a folder, a zip, or an archive set's name.

    A table has one series in each row or, given `window`, one time step in each row. Columns go by name, or by
    position from 0. Whatever is left at None is worked out from the file, and reported in `Split.notes`.

    Args:
        source: A path; a UCR or UEA name, "HAR" or "RoomOccupancy"; or "generated-patterns", "-motions" or "-bearings".
        label: The column of labels, or False for none.
        window: Rows in each window. A window takes the label of most of its rows.
        step: Rows from one window's start to the next. By default, `window`.
        group: The column that says whose rows these are (a subject, a machine), or False for none.
        columns: The columns or channels to read, in this order.
        time: The column of times, or False to ignore times.
        max_gap: No window spans a step in time longer than this many usual steps.
        header: Whether the table has a row of column names.
        skip: Lines to pass over at the top.
        decimal: The decimal mark, "." or ",".
        dayfirst: Whether 01/02/2024 is the first of February.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file that is not UTF-8.

    Raises:
        ValueError: The data is broken or ambiguous. The message names the file, the line and any option that helps.
        OSError: The source cannot be found or downloaded.
    """
    options = Options(
        label, window, step, group, columns, time, max_gap, header, skip, decimal, dayfirst, sheet, encoding
    )
    if not isinstance(source, str | os.PathLike):
        raise TypeError(
            f"load reads a path or a name, got {type(source).__name__}. Save a table as Parquet or CSV first."
        )
    path = Path(source).expanduser()
    if not os.fspath(source):
        raise ValueError("the source is an empty string. Give a path or the name of an archive set.")
    if not path.exists() and (generate := GENERATED.get(str(source).lower())):
        options.allow(source)
        splits = [options.narrow(generate(seed=seed)) for seed in (0, 1)]
    else:
        from fusiongaf.data.files import read_source

        path, options = _resolve(path, options)
        splits = read_source(path, options)
    train, *test = splits
    return Dataset(train, test[0] if test else None, re.sub(r"(?i)_train$", "", path.absolute().stem))


def _resolve(path: Path, options: Options) -> tuple[Path, Options]:
    if path.exists():
        return path, options
    if not re.fullmatch(r"[\w -]+", str(path)):
        raise FileNotFoundError(f"{path}: there is no such file or folder.")
    from fusiongaf.data.archive import locate

    if path.name.lower() == "roomoccupancy":
        options = replace(options, window=options.window or 30)
    return locate(path.name), options
