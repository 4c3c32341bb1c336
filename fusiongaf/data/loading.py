"""`load`: any source to a Dataset."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from fusiongaf.data.dataset import Dataset, Split
from fusiongaf.data.files import read_source
from fusiongaf.data.generated import GENERATED
from fusiongaf.data.missing import without_codes
from fusiongaf.data.options import Column, Options


def load(
    source: Any,
    *,
    label: Column | Literal[False] | None = None,
    labels: Any = None,
    target: Column | None = None,
    window: int | None = None,
    step: int | None = None,
    series: Column | None = None,
    group: Column | Literal[False] | None = None,
    columns: Sequence[Column] | None = None,
    channel: Column | Literal[False] | None = None,
    time: Column | Sequence[Column] | Literal[False] | None = None,
    time_unit: str | None = None,
    rate: float | None = None,
    max_gap: float = Options.max_gap,
    missing: Sequence[float] | Literal[False] | None = None,
    time_axis: int | None = None,
    header: bool | None = None,
    skip: int = 0,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    roles: Mapping[str, Any] | None = None,
) -> Dataset:
    """Read time series from a file, a folder, a zip, a frame, or an archive set's name.

    A table has one series in each row or, given `window` or `series`, one time step in each row.
    Columns go by name, or by position from 0. Whatever is left at None is worked out from the
    data, and reported in `Split.notes`.

    Args:
        source: A path, or a list of paths; a pandas or Polars frame, or a list of frames; a UCR
            or UEA name, "HAR" or "RoomOccupancy"; or "generated-patterns", "-motions" or
            "-bearings".
        label: The column of labels, or False for none.
        labels: A file, a frame or a dict that gives each file name or ID its label.
        target: A numeric column, in place of a label. A window takes its last row's.
        window: Rows in each window. A window takes the label of most of its rows.
        step: Rows from one window's start to the next. By default, `window`.
        series: The column of IDs, for one whole series of each.
        group: The column that says whose rows these are (a subject, a machine), or False for none.
        columns: The columns or channels to read, in this order.
        channel: The column that names each row's sensor, or False for none.
        time: The column of times, or those of the date and the time, or False to ignore times.
        time_unit: The unit of times that are numbers: "ns", "us", "ms", "s", "min", "h" or "d".
        rate: Resample each recording to so many rows a second, before it is cut.
        max_gap: No window spans a step in time longer than this many usual steps.
        missing: The values that mean "no reading", or False for none. By default −999, −9999
            and −99999, where they lie far outside a channel's other readings.
        time_axis: The axis of time in a file's array of three axes: 1, as in Keras, or 2.
        header: Whether the table has a row of column names.
        skip: Lines to pass over at the top.
        decimal: The decimal mark, "." or ",".
        dayfirst: Whether 01/02/2024 is the first of February.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file that is not UTF-8.
        roles: The `roles` of another Split, so that this source's columns are read as its were.

    Raises:
        ValueError: The data is broken or ambiguous. The message names the file, the line and any
            option that helps.
        OSError: The source cannot be found or downloaded.
    """
    options = Options(
        label=label,
        labels=labels,
        target=target,
        window=window,
        step=step,
        series=series,
        group=group,
        columns=columns,
        channel=channel,
        time=time,
        time_unit=time_unit,
        rate=rate,
        max_gap=max_gap,
        missing=[] if missing is False else missing,
        time_axis=time_axis,
        header=header,
        skip=skip,
        decimal=decimal,
        dayfirst=dayfirst,
        sheet=sheet,
        encoding=encoding,
        roles=roles,
    )
    return load_with(source, options)


def load_with(source: Any, options: Options) -> Dataset:
    """`load`, with its options as one record."""
    name = ""
    if isinstance(source, str | os.PathLike):
        splits, name = _read_path(source, options)
    elif is_frame(source):
        from fusiongaf.data.tables.frames import open_frame
        from fusiongaf.data.tables.reading import read_table

        splits = [read_table(open_frame(source, options))]
    elif isinstance(source, Sequence) or hasattr(source, "__next__"):
        splits = _read_list(list(source), options)
    else:
        raise TypeError(_wrong_source(source))
    if options.missing is not None:
        splits = [
            split if "missing" in split.roles else without_codes(split, options.missing)[0]
            for split in splits
        ]
    return Dataset(splits[0], splits[1] if len(splits) > 1 else None, name)


def is_frame(value: Any) -> bool:
    """Whether it is a data frame, of any library that narwhals knows."""
    if not hasattr(type(value), "columns"):
        return False
    import narwhals

    frame = narwhals.from_native(value, pass_through=True)
    return isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame)


def _read_path(source: str | os.PathLike[str], options: Options) -> tuple[list[Split], str]:
    if not os.fspath(source):
        raise ValueError("the source is an empty string. Give a path or an archive set's name.")
    path = Path(source).expanduser()
    if not path.exists():
        generate = GENERATED.get(str(source).lower())
        if generate:
            options.allow(source)
            return [options.narrow(generate(seed=seed), source) for seed in (0, 1)], path.name
        if not re.fullmatch(r"[\w -]+", str(path)):
            raise FileNotFoundError(f"{path}: there is no such file or folder.")
        from fusiongaf.data.archive import locate

        if path.name.lower() == "roomoccupancy":
            options = replace(options, window=options.window or 30)
        path = locate(path.name)
    return read_source(path, options), re.sub(r"(?i)_train$", "", path.absolute().stem)


def _read_list(sources: list[Any], options: Options) -> list[Split]:
    from fusiongaf.data.collection import read_files, read_frames

    if not sources:
        raise ValueError("the source is an empty list.")
    if all(map(is_frame, sources)):
        return [read_frames(sources, options)]
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            raise TypeError(_wrong_source(source))
    paths = [Path(source).expanduser().absolute() for source in sources]
    for path in paths:
        if not path.is_file():
            raise FileNotFoundError(f"{path}: there is no such file.")
    if len(set(paths)) < len(paths):
        raise ValueError(f"{max(paths, key=paths.count)} is in the list twice.")
    folder = Path(os.path.commonpath([path.parent for path in paths]))
    names = [path.relative_to(folder).as_posix() for path in paths]
    return read_files(paths, names, str(folder), options, listed_by_user=True)


def _wrong_source(source: Any) -> str:
    return (
        f"load reads a path, a name or a frame, or a list of paths or of frames; got "
        f"{type(source).__name__}. An array goes straight to an estimator, or into a Split."
    )
