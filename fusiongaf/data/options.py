"""How to read a source: the options of `load`, checked once."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from pathlib import Path
from typing import Any, Literal, TypeAlias
from zipfile import Path as ZipMember

from fusiongaf.data.dataset import Split
from fusiongaf.data.errors import UnusableOption, unusable
from fusiongaf.options.checks import check_choice, check_float, check_int, must_be
from fusiongaf.options.messages import Message, Option

File: TypeAlias = Path | ZipMember
Column: TypeAlias = str | int
"""A column's name, or its position counted from 0 (or from −1, at the end)."""

TIME_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
"""Seconds in each unit."""

TABLE_OPTIONS = (
    *("label", "labels", "target", "group", "series", "channel"),
    *("window", "step", "time", "time_unit", "rate", "max_gap", "dayfirst", "decimal"),
)
"""The options that every table takes, whatever its format."""

_ALWAYS_ALLOWED = ("columns", "missing", "roles", "layout", "verbatim")


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `load`. None leaves a choice to the reader, and False says that there is no such column.

    Attributes:
        layout: What the source itself says of its table: that each row is a time step ("log") or
            a series ("wide").
        verbatim: Whether to keep every cell of a text file as it is written.
    """

    label: Column | Literal[False] | None = None
    labels: Any = None
    target: Column | None = None
    window: int | None = None
    step: int | None = None
    series: Column | None = None
    group: Column | Literal[False] | None = None
    columns: Sequence[Column] | None = None
    channel: Column | Literal[False] | None = None
    time: Column | Sequence[Column] | Literal[False] | None = None
    time_unit: str | None = None
    rate: float | None = None
    max_gap: float = 2.5
    missing: Sequence[float] | None = None
    time_axis: int | None = None
    header: bool | None = None
    skip: int = 0
    decimal: str | None = None
    dayfirst: bool | None = None
    sheet: str | None = None
    encoding: str | None = None
    roles: Mapping[str, Any] | None = None
    layout: Literal["log", "wide"] | None = None
    verbatim: bool = False

    def __post_init__(self) -> None:
        self._check_numbers()
        self._check_columns()
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.time_unit is not None:
            check_choice("time_unit", self.time_unit, list(TIME_UNITS))
        if not isinstance(self.header, bool | None):
            problem = must_be("header", "True or False", self.header)
            raise ValueError(Message(problem, " To pass over lines, use ", Option("skip"), "."))
        if not isinstance(self.roles, Mapping | None):
            raise ValueError(must_be("roles", "the `roles` of a Split", self.roles))
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError as error:
            raise ValueError(str(error)) from error

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _check_numbers(self) -> None:
        for name, minimum in (("window", 2), ("step", 1), ("skip", 0)):
            if getattr(self, name) is not None:
                self._set(name, check_int(name, getattr(self, name), minimum))
        if self.step is not None and self.window is None:
            reason = " is the distance between windows, so it needs "
            raise ValueError(Message(Option("step"), reason, Option("window"), "."))
        if not self.max_gap >= 1:
            expected = "a multiple of the usual time step, at least 1"
            raise ValueError(must_be("max_gap", expected, self.max_gap))
        if self.rate is not None:
            self._set("rate", check_float("rate", self.rate))
            if self.rate <= 0:
                raise ValueError(must_be("rate", "above 0, in rows a second", self.rate))
        if self.time_axis is not None:
            self._set("time_axis", check_int("time_axis", self.time_axis, 1, 2))
        codes: Any = self.missing
        if codes is False:
            codes = []
        elif isinstance(codes, Real | str):
            codes = [codes]
        if codes is not None:
            self._set("missing", [check_float("missing", code) for code in codes])

    def _check_columns(self) -> None:
        for name in ("label", "target", "group", "series", "channel", "time"):
            if getattr(self, name) is True:
                raise ValueError(must_be(name, "a column's name or position", True))
        if self.target is not None and names_column(self.label):
            reason = " takes the place of a label, so leave out "
            raise ValueError(Message(Option("target"), reason, Option("label"), "."))
        if self.columns is not None:
            one = isinstance(self.columns, str | int)
            self._set("columns", [self.columns] if one else list(self.columns))
            if not self.columns:
                raise ValueError(Message(Option("columns"), " names no column."))

    @property
    def is_log(self) -> bool:
        """Whether each row of a table is a time step."""
        return self.window is not None or self.series is not None or self.layout == "log"

    @property
    def time_columns(self) -> list[Column]:
        """The columns that `time` names."""
        if isinstance(self.time, list | tuple):
            return list(self.time)
        return [self.time] if names_column(self.time) else []  # type: ignore[list-item]

    def allow(self, source: object, *names: str) -> None:
        """Refuse every option that this source would ignore."""
        for option in fields(self):
            value = getattr(self, option.name)
            if option.name in names or option.name in _ALWAYS_ALLOWED:
                continue
            if value is None or value is False:
                continue
            if option.default is None or value != option.default:
                reason = f" does not apply to {source}."
                message = Message(Option(option.name), reason, kind="unusable-option")
                raise UnusableOption(message, option.name)

    def narrow(self, split: Split, place: object = "the source") -> Split:
        """Apply `columns`, `label=False` and `group=False` to series that are not a table's."""
        if self.columns:
            names = [_channel_name(split.channels, wanted, place) for wanted in self.columns]
            split = split.with_channels(names)
        if self.label is False:
            split = replace(split, y=None)
        if self.group is False:
            split = replace(split, groups=None)
        return split


def names_column(value: object) -> bool:
    """Whether an option names a column. Position 0 does, and so `if value` would be wrong."""
    return value is not None and value is not False


def _channel_name(channels: list[str], wanted: Column, place: object) -> str:
    if str(wanted) in channels:
        return str(wanted)
    if str(wanted).removeprefix("-").isdecimal() and -len(channels) <= int(wanted) < len(channels):
        return channels[int(wanted)]
    problem = f" names no channel {wanted!r}; the channels are {', '.join(channels)}."
    raise unusable(place, Option("columns"), problem)
