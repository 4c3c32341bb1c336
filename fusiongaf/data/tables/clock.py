"""A log's columns of time, to one clock."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fusiongaf.data.logs.log import Clock
from fusiongaf.data.options import TIME_UNITS
from fusiongaf.data.tables.kinds import SAMPLE_ROWS
from fusiongaf.data.tables.names import TIME_PARTS, time_unit_of
from fusiongaf.data.tables.table import Table
from fusiongaf.data.tables.times import TimeParser, UnreadableTime, form_of

_DAY = 86400


def choose_times(table: Table, candidates: Sequence[int]) -> list[int]:
    """The most exact candidates: one column, a date and a time of day, or year, month, ..."""
    whole = [at for at in candidates if table.name(at).lower() not in TIME_PARTS]
    if not whole and len(candidates) > 1:
        return list(candidates)
    first_of_form: dict[str, int] = {}
    for column in whole or candidates:
        first_of_form.setdefault(_form(table, column), column)
    if "stamp" in first_of_form:
        return [first_of_form["stamp"]]
    if "clock" in first_of_form:
        return [first_of_form[form] for form in ("date", "clock") if form in first_of_form]
    return [first_of_form[form] for form in ("number", "date") if form in first_of_form][:1]


def make_clock(table: Table, columns: Sequence[int]) -> Clock:
    """The clock of the columns that `choose_times` gives."""
    table.check(columns)
    try:
        if len(columns) > 1 and all(table.name(at).lower() in TIME_PARTS for at in columns):
            return _typed_clock(*_parse(_join_parts(table, columns), dayfirst=False))
        if len(columns) == 1 and _form(table, columns[0]) == "number":
            return _numeric_clock(table, columns[0])
        times, swapped = _read_times(table, columns[0])
        if len(columns) > 1:
            time_of_day = _read_times(table, columns[1])[0].cast(pl.Duration("us"))
            times = times.cast(pl.Datetime("us")) + time_of_day
            swapped = None if swapped is None else swapped + time_of_day
        return _typed_clock(times, swapped)
    except UnreadableTime as error:
        raise table.fault(error.row, f"in {table.name(columns[0])!r}, ", error.reason) from None


def _form(table: Table, column: int) -> str:
    """One of "number", "date", "clock" (a time of day) and "stamp" (a date with a time)."""
    cells = table[column]
    if table.kinds[column] != "time":
        return "number"
    if cells.dtype in (pl.Time, pl.Duration):
        return "clock"
    if cells.dtype == pl.Date:
        return "date"
    if cells.dtype == pl.Datetime:
        return "stamp" if cells.head(1000).dt.time().to_physical().max() else "date"
    return form_of(_spell(cells.head(SAMPLE_ROWS).drop_nulls()).first() or "")  # type: ignore[arg-type]


def _numeric_clock(table: Table, column: int) -> Clock:
    cells = table[column]
    if cells.dtype.is_integer() and not cells.has_nulls():
        ticks = cells.cast(pl.Int64).to_numpy()
    else:
        ticks = table.numbers(column)
        table.check([column])
        finite = np.isfinite(ticks)
        if not finite.all():
            raise UnreadableTime(int(finite.argmin()), "")
    unit = table.options.time_unit or time_unit_of(table.header.hint(column))
    return Clock(ticks, TIME_UNITS[unit] if unit else None)


def _read_times(table: Table, column: int) -> tuple[pl.Series, pl.Series | None]:
    cells = table[column]
    if not cells.dtype.is_temporal():
        return _parse(_spell(cells), table.options.dayfirst)
    if cells.has_nulls():
        raise UnreadableTime(cells.is_null().arg_max() or 0, "")
    return cells, table.swapped.get(column)


def _typed_clock(times: pl.Series, swapped: pl.Series | None) -> Clock:
    if times.dtype == pl.Date:
        times = times.cast(pl.Datetime("us"))
    ticks = times.to_physical().to_numpy()
    unit = TIME_UNITS[getattr(times.dtype, "time_unit", "ns")]
    if times.dtype != pl.Duration:
        other = None if swapped is None else swapped.to_physical().to_numpy()
        return Clock(ticks, unit, times.dtype, other)
    if ticks.min() >= 0 and ticks.max() * unit < _DAY:
        return Clock(ticks * round(unit / TIME_UNITS["ns"]), TIME_UNITS["ns"], pl.Time())
    return Clock(ticks * unit, 1.0)


def _parse(cells: pl.Series, dayfirst: bool | None) -> tuple[pl.Series, pl.Series | None]:
    parser = TimeParser(dayfirst)
    size = 1 << 18
    for start in range(0, len(cells), size):
        parser.add(cells.slice(start, size))
    return parser.finish()


def _join_parts(table: Table, columns: Sequence[int]) -> pl.Series:
    """Columns of year, month, day, ... as one stamp."""
    parts = {table.name(column).lower(): _spell(table[column]) for column in columns}
    defaults = ("2000", "01", "01", "00", "00", "00")
    fields = [
        pl.lit(parts[part]).str.zfill(2) if part in parts else pl.lit(default)
        for part, default in zip(TIME_PARTS, defaults, strict=True)
    ]
    return pl.select(pl.format("{}-{}-{} {}:{}:{}", *fields)).to_series()


def _spell(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String).str.strip_chars()
