"""Frames of Polars, pandas and other libraries, and Parquet files, as tables."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fusiongaf.data.cells import decimal_mark
from fusiongaf.data.errors import fault
from fusiongaf.data.options import TABLE_OPTIONS, File, Options
from fusiongaf.data.tables.header import Header, resolve_options
from fusiongaf.data.tables.kinds import SAMPLE_ROWS, Kind, kind_of, kind_of_time, time_columns
from fusiongaf.data.tables.names import role_of
from fusiongaf.data.tables.table import Table
from fusiongaf.options.messages import as_message


def open_parquet(file: File, options: Options) -> Table:
    options.allow(file, *TABLE_OPTIONS)
    try:
        frame = pl.read_parquet(file if isinstance(file, Path) else file.read_bytes(), glob=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise fault(file, None, f"cannot be read as Parquet: {error}") from error
    header = Header(str(file), frame.columns, frame.width)
    return make_table(frame, header, options, lambda row: f"{file}, row {row + 1}")


def open_frame(source: Any, options: Options, place: str = "the frame") -> Table:
    """A frame in memory. A pandas panel, indexed by instance and time, gives whole series."""
    options.allow(place, *TABLE_OPTIONS)
    frame, names = to_polars(source)
    if getattr(getattr(source, "index", None), "nlevels", 1) > 1 and names:
        # `to_polars` puts the levels of the index last, so that positions count the columns.
        if options.series is None:
            options = replace(options, series=frame.width - 2)
        if options.time is None and frame.dtypes[-1] != pl.String:
            options = replace(options, time=frame.width - 1)
    header = Header(place, names, frame.width)
    table = make_table(frame, header, options, lambda row: f"{place}, row {row}")
    table.in_memory = True
    return table


def to_polars(source: Any) -> tuple[pl.DataFrame, list[str] | None]:
    """A frame as Polars, and its columns' names, or None if they are only numbered."""
    import narwhals

    if narwhals.dependencies.is_pandas_dataframe(source):
        frame, names = _from_pandas(source)
    else:
        converted = narwhals.from_native(source)
        if isinstance(converted, narwhals.LazyFrame):
            converted = converted.collect()
        frame = converted.to_polars()
        names = frame.columns
    numbered = all(name == f"column_{column}" for column, name in enumerate(names))
    return frame, None if numbered else names


def make_table(
    frame: pl.DataFrame,
    header: Header,
    options: Options,
    locate: Callable[[int], str],
    *,
    is_sheet: bool = False,
    keep_rows: bool = False,
) -> Table:
    """A table of a frame that has its types. `locate` names a row of that frame in the source.

    Empty rows are dropped, unless `keep_rows` is set.
    """
    if frame.is_empty():
        raise fault(header.place, None, "there are no rows.")
    options = resolve_options(header, options, len(frame))
    height = len(frame)
    rows = None if keep_rows else _rows_with_cells(frame, header, is_sheet)
    if rows is not None:
        if not len(rows):
            raise fault(header.place, None, "every row is empty.")
        frame = frame[rows]

    times = time_columns(header, options)
    kinds: list[Kind] = []
    spelled_numbers = []
    for column, dtype in enumerate(frame.dtypes):
        kind = _kind_of_type(dtype)
        if kind is None or (column in times and dtype.is_numeric()):
            cells = _first_cells(frame.to_series(column))
            kind = kind_of(cells)
            if column in times:
                kind = kind_of_time(header.hint(column), cells, kind)
            if kind == "number" and not dtype.is_numeric():
                spelled_numbers.append(cells)
        kinds.append(kind)
    try:
        decimal = options.decimal or decimal_mark(spelled_numbers, ",")
    except ValueError as error:
        raise fault(header.place, None, as_message(error)) from None
    return Table(
        frame=frame,
        header=header,
        kinds=kinds,
        options=options,
        locate=locate if rows is None else lambda row: locate(int(rows[row])),
        height=height,
        rows=rows,
        decimal=decimal,
    )


def _kind_of_type(dtype: pl.DataType) -> Kind | None:
    """None for text, whose cells must tell."""
    if dtype.is_numeric():
        return "number"
    if dtype.is_temporal():
        return "time"
    if dtype == pl.Boolean:
        return "switch"
    if dtype == pl.Null:
        return "empty"
    return None if dtype in (pl.String, pl.Categorical, pl.Enum) else "nested"


def _first_cells(column: pl.Series) -> list[str]:
    cells = column.head(SAMPLE_ROWS)
    if cells.null_count() == len(cells):
        cells = column.drop_nulls().head(SAMPLE_ROWS)
    spelled = [(cell or "").strip() for cell in cells.cast(pl.String).to_list()]
    if column.dtype.is_float():
        spelled = [cell.removesuffix(".0") for cell in spelled]
    return spelled or [""]


def _rows_with_cells(frame: pl.DataFrame, header: Header, is_sheet: bool) -> np.ndarray | None:
    """The rows that are not empty, or None for all.

    A sheet tells a blank cell from a missing reading, but a frame does not. So in a frame of
    readings alone, a row with no value is a gap, and it stays.
    """
    empty = None
    for column in frame.iter_columns():
        blank = column.is_null()
        if column.dtype.is_float() and not is_sheet:
            blank = column.is_nan().fill_null(True)
        empty = blank if empty is None else empty & blank
        if not empty.any():
            return None
    only_numbers = not is_sheet and all(dtype.is_numeric() for dtype in frame.dtypes)
    if empty is None or (only_numbers and not any(map(role_of, header.written or []))):
        return None
    return (~empty).arg_true().to_numpy().astype(np.int64)


def _from_pandas(source: Any) -> tuple[pl.DataFrame, list[str]]:
    """Convert column by column, which needs no PyArrow. An index that says anything comes last."""
    names = [_column_name(name) for name in source.columns]
    if names == [str(column) for column in range(len(names))]:
        names = [f"column_{column}" for column in range(len(names))]
    if len(names) > 64 and set(source.dtypes) == {np.dtype(np.float64)}:
        columns = pl.from_numpy(source.to_numpy(), orient="row").get_columns()
    else:
        columns = [_from_pandas_column(column) for _, column in source.items()]

    index = source.index
    for level, name in enumerate(index.names):
        values = index.get_level_values(level)
        is_time = values.dtype.kind in "mMf" or hasattr(values, "to_timestamp")
        if index.nlevels > 1:
            default = "time" if level == index.nlevels - 1 else f"id_{level}"
        elif is_time:
            default = "time"
        else:
            default = "id" if values.dtype.kind == "O" else ""
        name = default if name is None else str(name)
        if name and (index.nlevels > 1 or name not in names):
            names.append(name)
            columns.append(_from_pandas_column(values))
    return pl.DataFrame([column.alias(str(at)) for at, column in enumerate(columns)]), names


def _column_name(name: Any) -> str:
    """`("acc", 3)` of a MultiIndex is `acc_3`."""
    parts = name if isinstance(name, tuple) else (name,)
    return "_".join(str(part) for part in parts if part != "")


def _from_pandas_column(column: Any) -> pl.Series:
    import pandas as pd

    values = column.array
    if isinstance(column.dtype, pd.PeriodDtype):
        return pl.Series(values.to_timestamp().to_numpy().astype("datetime64[us]"))
    if column.dtype.kind == "M":
        zone = values.tz
        ticks = (values.tz_convert(None) if zone else values).to_numpy()
        series = pl.Series(ticks.astype("datetime64[ms]") if values.unit == "s" else ticks)
        if zone is None:
            return series
        return series.dt.replace_time_zone("UTC").dt.convert_time_zone(getattr(zone, "key", "UTC"))
    if column.dtype.kind == "m":
        return pl.Series(values.to_numpy().astype("timedelta64[ns]"))
    if column.dtype.kind == "c":
        raise ValueError("Complex data not supported in a series.")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy())
    if column.dtype.kind in "iuf":  # pandas' nullable numbers
        return pl.Series(column.to_numpy(dtype=np.float64, na_value=np.nan))
    try:
        codes, distinct = column.factorize()
    except TypeError:  # Lists cannot be hashed.
        return pl.Series([[None]] * len(column), dtype=pl.List(pl.Null))
    items = distinct.tolist()
    if len({type(item) for item in items}) > 1:
        items = [str(item) for item in items]
    # A missing cell has the code −1, and so takes the last item.
    return pl.Series([*items, None], strict=False).gather(codes)
