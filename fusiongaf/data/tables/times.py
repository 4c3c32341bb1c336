"""Time columns to a clock. Only the steps between rows matter, so any unit and origin will do."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import polars as pl

from fusiongaf.data.cells import Categories, is_number, to_numbers
from fusiongaf.data.tables.names import TIME_PARTS
from fusiongaf.data.tables.table import Block, Table, name_of
from fusiongaf.data.windowing import Clock

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:[a-z]+,? )?(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{{4}}|\d\d)"
    rf"|\d\d?\.?[- ]?{_MONTH}[- ,]*\d{{2,4}}|{_MONTH} +\d\d?,? \d{{2,4}})(?!\d)",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d+:\d\d")
_COMPACT = r"((?:19|20)\d\d[01]\d[0-3]\d)[T_]?(\d\d)(\d\d)(\d\d(?:\.\d+)?Z?)?"
_DAY_OR_MONTH_FIRST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d\d")
_ORIGIN = datetime(1899, 12, 30, tzinfo=UTC)  # Day 0 of a spreadsheet.
_DAY = 86400


def is_time(cell: str) -> bool:
    return bool(_CLOCK.match(cell) or _DATE.match(cell))


class Times:
    """The times of a table's rows, gathered block by block from the most exact of its time columns.

    A time of day is read by vector operations. The rest of a cell (its date, AM or PM, and zone) repeats from row to
    row, so each distinct one is read once, by dateutil.
    """

    def __init__(self, table: Table, candidates: Sequence[int]) -> None:
        self.table, self.ticks, self.days = table, bytearray(), Categories()
        parts = {name: at for at in candidates if (name := name_of(table, at).lower()) in TIME_PARTS}
        firsts = {column: next(filter(None, table.sample[column]), "") for column in candidates}
        whole = {column: cell for column, cell in firsts.items() if column not in parts.values()}
        if whole or len(parts) == 1:
            firsts, parts = whole or firsts, {}
        self.parts = parts
        clocks = [column for column, cell in firsts.items() if _CLOCK.match(cell)]
        stamps = [
            column
            for column, cell in firsts.items()
            if (_CLOCK.search(cell) or re.fullmatch(_COMPACT, cell)) and column not in clocks
        ]
        dates = [
            column
            for column, cell in firsts.items()
            if not is_number(cell) or ("dat" in name_of(table, column).lower() and re.fullmatch(r"\d{5}|\d{8}", cell))
        ]
        numbers = [column for column in firsts if column not in dates]
        dates = [column for column in dates if column not in clocks]
        self.numeric = bool(numbers) and not clocks and not stamps and not parts
        self.columns = list(parts.values()) or ([*dates[:1], clocks[0]] if clocks else (stamps or numbers or dates)[:1])

    def add(self, block: Block) -> None:
        def unreadable(row: int, _: str = "") -> ValueError:
            cell = " ".join(block.texts[column][row] or "" for column in self.columns).strip()
            return self._fault(block.lines[row], cell)

        if self.numeric:
            ticks = to_numbers(block.texts[self.columns[0]].str.replace(",", ".", literal=True), ".", unreadable)
        else:
            parts = _split(self._cells(block))
            ticks = parts["seconds"].to_numpy()
            self.days.add(parts["day"], block.lines)
        if np.isnan(ticks).any():
            raise unreadable(int(np.isnan(ticks).argmax()))
        self.ticks += ticks.data

    def _cells(self, block: Block) -> pl.DataFrame:
        """The cell that has each row's date and the one that has its time of day, which may be one and the same."""
        date, clock = block.texts[self.columns[0]], block.texts[self.columns[-1]]
        if self.parts:
            fields = [
                pl.lit(block.texts[self.parts[part]]).str.strip_chars().str.zfill(2)
                if part in self.parts
                else pl.lit(default)
                for part, default in zip(TIME_PARTS, ("2000", "01", "01", "00", "00", "00"), strict=True)
            ]
            date = clock = pl.select(pl.format("{}-{}-{} {}:{}:{}", *fields)).to_series()
        elif re.fullmatch(_COMPACT, (date[0] or "").strip()):
            date = clock = date.str.replace(_COMPACT, "$1 $2:$3:$4").str.strip_chars_end(":")
        return pl.DataFrame({"date": date, "clock": clock})

    def clocks(self, dayfirst: bool | None) -> list[Clock]:
        """One clock, or two if the dates can be read either way round."""
        ticks = np.frombuffer(self.ticks)
        if self.numeric:
            return [Clock(ticks)]
        orders = [dayfirst]
        if dayfirst is None:
            dates = [match for day in self.days.spellings if (match := _DAY_OR_MONTH_FIRST.match(day))]
            orders = [True] if any(int(date[1]) > 12 or date[2] == "." for date in dates) else [False]
            if dates and orders == [False] and all(int(date[3]) <= 12 for date in dates):
                orders = [False, True]
        days = list(zip(self.days.spellings, self.days.first_lines, strict=True))
        return [
            Clock(ticks, np.array([self._seconds(day, line, bool(first)) for day, line in days]), self.days.codes())
            for first in orders
        ]

    def _seconds(self, day: str, line: int, dayfirst: bool) -> float:
        from dateutil import parser

        date, _, zone = day.partition("|")
        counted = re.fullmatch(r"\d{5}|\d+ days?", date)  # A spreadsheet's serial number, or a duration.
        try:
            moment = parser.parse(
                f"{'' if counted else date} 00:00 {zone}",
                default=_ORIGIN,
                dayfirst=dayfirst and not re.match(r"\d{4}", date),
                tzinfos=lambda _, offset: offset or 0,
            )
        except (ValueError, OverflowError):
            raise self._fault(line, f"{date} {zone}".strip()) from None
        return (moment - _ORIGIN).total_seconds() + (_DAY * int(date.split()[0]) if counted else 0)

    def _fault(self, line: int, cell: str) -> ValueError:
        problem = f"{cell!r} is not a date or a time" if cell else "the time is missing"
        name = name_of(self.table, self.columns[0])
        return self.table.fault(line, f"in {name!r}, {problem}. To window rows as they come, pass time=False.")


def _split(cells: pl.DataFrame) -> pl.DataFrame:
    """From `2024-01-31 1:05:09 PM`, the day `2024-01-31|PM` and 3909 seconds."""
    date, clock = pl.col("date").struct[0], pl.col("clock").struct
    tail, zone, digits = pl.col("tail"), pl.col("zone"), pl.col("digits")
    dated = pl.col("date").struct[1].is_not_null()

    def number(text: pl.Expr) -> pl.Expr:
        return text.cast(pl.Float64, strict=False)

    hour = number(clock[0].str.tail(2).str.strip_chars_start(" T"))
    seconds = number(digits.str.slice(3).str.replace(",", ".", literal=True).str.replace(":", ".", literal=True))
    return (
        cells.lazy()
        .select(pl.all().str.strip_chars().replace("", None).str.splitn(":", 2))
        .with_columns(tail=clock[1], zone=clock[1].str.strip_chars_start("0123456789:.,"))
        .with_columns(digits=tail.str.strip_suffix(zone))
        .select(
            day=pl.when(dated).then(date.str.head(-2)).otherwise(date).str.strip_chars_end(" T,_")
            + "|"
            + zone.fill_null(""),
            seconds=pl.when(date.is_null() | clock[0].is_null())
            .then(None)
            .when(tail.is_null())
            .then(0.0)
            .when(digits.str.slice(2, 1) == ".")  # 49:41.2 is minutes and seconds.
            .then(60 * hour + number(digits))
            .otherwise(
                3600 * pl.when(zone.str.contains("(?i)[ap]\\.?m")).then(hour % 12).otherwise(hour)
                + 60 * number(digits.str.head(2))
                + pl.when(digits.str.len_bytes() > 2).then(seconds).otherwise(0)
            ),
        )
        .collect()
    )
