"""Dates and times of day in text, to Polars' types."""

import re
from datetime import UTC, datetime

import numpy as np
import polars as pl

from fusiongaf.data.cells import describe_totals, factorize
from fusiongaf.options.messages import Message, Option

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:[a-z]+,? )?(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{{4}}|\d\d)"
    rf"|\d\d?\.?[- ]?{_MONTH}[- ,]*\d{{2,4}}|{_MONTH} +\d\d?,? \d{{2,4}})(?!\d)",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d+:\d\d")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?")
_PLAIN_CLOCK = re.compile(r"\d\d:\d\d:\d\d(\.\d+)?")
_COMPACT = r"((?:19|20)\d\d[01]\d[0-3]\d)[T_]?(\d\d)(\d\d)(\d\d(?:\.\d+)?Z?)?"
_DAY_OR_MONTH_FIRST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d\d")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = -25569  # In days from 1970.
_DAY = 86400


class UnreadableTime(ValueError):
    """The cell at `row` is blank, or is not a date or a time."""

    def __init__(self, row: int, cell: str) -> None:
        problem = f"{cell!r} is not a date or a time." if cell else "the time is missing."
        advice = (" To take the rows as they come, pass ", Option("time", False), ".")
        self.reason = describe_totals(cell) or Message(problem, *advice)
        super().__init__(self.reason)
        self.row = row


def is_time(cell: str) -> bool:
    return bool(_CLOCK.match(cell) or _DATE.match(cell))


def is_compact_time(cell: str) -> bool:
    """As `20240131130509` is."""
    return re.fullmatch(_COMPACT, cell) is not None


def form_of(cell: str) -> str:
    """Whether a time is a "clock" (a time of day), a "date", or a "stamp" with both."""
    if _CLOCK.match(cell):
        return "clock"
    return "stamp" if _CLOCK.search(cell) or is_compact_time(cell) else "date"


class TimeParser:
    """Reads a column of times, a block at a time.

    The time of day is read by vector operations. The rest of a cell (its date, AM or PM, and
    zone) repeats from row to row, so each distinct one is read once, by dateutil.
    """

    def __init__(self, dayfirst: bool | None) -> None:
        self.dayfirst = dayfirst
        self.microseconds = bytearray()
        self.days: dict[str, int] = {}
        self.day_codes: list[np.ndarray] = []
        self.error: UnreadableTime | None = None

    def add(self, cells: pl.Series) -> None:
        if self.error or self._add_iso(cells) or self._add_plain_clock(cells):
            return
        if is_compact_time((cells[0] or "").strip()):
            cells = cells.str.replace(_COMPACT, "$1 $2:$3:$4").str.strip_chars_end(":")
        has_clock = ":" in (cells[0] or "") or cells.str.contains(":", literal=True).any()
        parts = _split(cells) if has_clock else _dates_alone(cells)
        if parts["seconds"].has_nulls():
            row = parts["seconds"].is_null().arg_max() or 0
            earlier = len(self.microseconds) // 8
            self.error = UnreadableTime(earlier + row, (cells[row] or "").strip())
            return
        self.microseconds += np.rint(parts["seconds"].to_numpy() * 1e6).astype(np.int64).data
        self._add_day_codes(*factorize(parts["day"]))

    def _add_iso(self, cells: pl.Series) -> bool:
        """Polars reads the commonest form itself, and more quickly."""
        match = _ISO.fullmatch(cells[0] or "")
        if not match:
            return False
        form = f"%Y-%m-%d{match[1]}%H:%M:%S%.f"
        stamps = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        if stamps.has_nulls():
            return False
        self.microseconds += stamps.to_physical().to_numpy().data
        self._add_day_codes(["1970-01-01"], np.zeros(len(cells), np.uint8))
        return True

    def _add_plain_clock(self, cells: pl.Series) -> bool:
        """The same goes for a time of day such as `13:05:09`."""
        if not _PLAIN_CLOCK.fullmatch(cells[0] or ""):
            return False
        times = cells.str.to_time("%H:%M:%S%.f", strict=False, cache=False)
        if times.has_nulls():
            return False
        nanoseconds = times.to_physical().to_numpy()
        self.microseconds += ((nanoseconds + 500) // 1000).data
        self._add_day_codes(["|"], np.zeros(len(cells), np.uint8))
        return True

    def _add_day_codes(self, days: list[str], codes: np.ndarray) -> None:
        positions = [self.days.setdefault(day, len(self.days)) for day in days]
        self.day_codes.append(np.array(positions, np.min_scalar_type(len(self.days)))[codes])

    def finish(self) -> tuple[pl.Series, pl.Series | None]:
        """The column and, if its dates can be read both ways, the column with the day first.

        It is a Datetime, in UTC if the cells give zones, or a Duration if they give no date.
        """
        if self.error:
            raise self.error
        ticks = np.frombuffer(self.microseconds, np.int64)
        dayfirst, *others = self._day_orders()
        swapped = self._add_days(ticks.copy(), dayfirst=True) if others else None
        return self._add_days(ticks, dayfirst=dayfirst), swapped

    def _day_orders(self) -> list[bool]:
        """The values of `dayfirst` that fit the dates."""
        if self.dayfirst is not None:
            return [self.dayfirst]
        dates = [date for date in map(_DAY_OR_MONTH_FIRST.match, self.days) if date]
        if any(int(date[1]) > 12 or date[2] == "." for date in dates):
            return [True]
        if dates and all(int(date[3]) <= 12 for date in dates):
            return [False, True]
        return [False]

    def _add_days(self, ticks: np.ndarray, *, dayfirst: bool) -> pl.Series:
        """Add each row's date to its time of day, in place."""
        offsets = np.empty(len(self.days), np.int64)
        for code, day in enumerate(self.days):
            try:
                offsets[code] = round(1e6 * _day_seconds(day, dayfirst))
            except (ValueError, OverflowError):
                row = int((np.concatenate(self.day_codes) == code).argmax())
                raise UnreadableTime(row, day.replace("|", " ").strip()) from None
        start = 0
        for codes in self.day_codes:
            if offsets.any():
                ticks[start : start + len(codes)] += offsets[codes]
            start += len(codes)
        date, _, zone = next(iter(self.days)).partition("|")
        if re.fullmatch(r"(\d+ days?)?", date):
            return pl.Series(ticks).cast(pl.Duration("us"))
        zoned = re.search(r"Z|UTC|GMT|[-+]\d", zone)
        return pl.Series(ticks).cast(pl.Datetime("us", "UTC" if zoned else None))


def _day_seconds(day: str, dayfirst: bool) -> float:
    """The seconds from 1970 to the start of a day such as `2024-01-31|PM +01:00`."""
    from dateutil import parser

    date, _, zone = day.partition("|")
    days = 0
    if re.fullmatch(r"\d{5}|\d+ days?", date):  # A spreadsheet's serial number, or a duration.
        days = int(date.split()[0]) + (_SPREADSHEET_EPOCH if date.isdecimal() else 0)
        date = ""
    moment = parser.parse(
        f"{date} 00:00 {zone}",
        default=_EPOCH,
        dayfirst=dayfirst and not re.match(r"\d{4}", date),
        tzinfos=lambda _, offset: offset or 0,
    )
    return (moment - _EPOCH).total_seconds() + _DAY * days


def _dates_alone(cells: pl.Series) -> pl.DataFrame:
    """As `_split`, for cells that have no time of day."""
    days = cells.str.strip_chars()
    seconds = np.where(days.str.len_bytes().to_numpy() > 0, 0.0, np.nan)
    return pl.DataFrame({"day": days, "seconds": pl.Series(seconds, nan_to_null=True)})


def _split(cells: pl.Series) -> pl.DataFrame:
    """From `2024-01-31 1:05:09 PM`, the day `2024-01-31|PM` and 3909 seconds."""
    # The cell is cut at its first colon, so the hour ends the head.
    head = pl.col("parts").struct[0]
    tail = pl.col("parts").struct[1]
    zone = pl.col("zone")
    digits = pl.col("digits")

    def number(text: pl.Expr) -> pl.Expr:
        return text.cast(pl.Float64, strict=False)

    date = pl.when(tail.is_null()).then(head).otherwise(head.str.head(-2))
    hour = number(head.str.tail(2).str.strip_chars_start(" T"))
    twelve_hours = zone.str.contains("(?i)[ap]\\.?m")
    second = number(
        digits.str.slice(3).str.replace(",", ".", literal=True).str.replace(":", ".", literal=True)
    )
    seconds = (
        pl.when(head.is_null())
        .then(None)
        .when(tail.is_null())
        .then(0.0)
        .when(digits.str.slice(2, 1) == ".")  # 49:41.2 is minutes and seconds.
        .then(60 * hour + number(digits))
        .otherwise(
            3600 * pl.when(twelve_hours).then(hour % 12).otherwise(hour)
            + 60 * number(digits.str.head(2))
            + pl.when(digits.str.len_bytes() > 2).then(second).otherwise(0)
        )
    )
    return (
        pl.LazyFrame({"parts": cells})
        .select(pl.all().str.strip_chars().replace("", None).str.splitn(":", 2))
        .with_columns(zone=tail.str.strip_chars_start("0123456789:.,"))
        .with_columns(digits=tail.str.strip_suffix(zone))
        .select(day=date.str.strip_chars_end(" T,_") + "|" + zone.fill_null(""), seconds=seconds)
        .collect()
    )
