"""How to read a source: the options of `load`, checked once."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from pathlib import Path
from typing import Literal, TypeAlias
from zipfile import Path as ZipMember

from fusiongaf.data.dataset import Split
from fusiongaf.messages import Message, Option

File: TypeAlias = Path | ZipMember
Column: TypeAlias = str | int
"""A column's name, or its position counted from 0 (or from −1, at the end)."""


class UnusableOption(ValueError):
    """An option that does not apply to this source, or that names a column which it lacks."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option


@dataclass(frozen=True)
class Options:
    """See `load`. None leaves a choice to the reader; False says that there is no such column."""

    label: Column | Literal[False] | None = None
    window: int | None = None
    step: int | None = None
    group: Column | Literal[False] | None = None
    columns: Sequence[Column] | None = None
    time: Column | Literal[False] | None = None
    max_gap: float = 2.5
    header: bool | None = None
    skip: int = 0
    decimal: str | None = None
    dayfirst: bool | None = None
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name, least in (("window", 2), ("step", 1), ("skip", 0)):
            value = getattr(self, name)
            if value is not None and (not isinstance(value, Integral) or int(value) < least):
                raise ValueError(f"{name} must be a whole number of rows, at least {least}; got {value!r}.")
        if self.step is not None and self.window is None:
            raise ValueError(Message(Option("step"), " is the distance between windows, so it needs ", Option("window"), "."))
        if not self.max_gap >= 1:
            raise ValueError(f"max_gap is a multiple of the usual time step, at least 1; got {self.max_gap!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', got {self.decimal!r}.")
        if not isinstance(self.header, bool | None):
            raise ValueError(f"header must be True or False, got {self.header!r}. To pass over lines, use skip=.")
        if any(column is True for column in (self.label, self.group, self.time)):
            raise ValueError("label=, group= and time= take a column's name or position, or False; got True.")
        if self.columns is not None:
            object.__setattr__(self, "columns", [self.columns] if isinstance(self.columns, str) else list(self.columns))
            if not self.columns:
                raise ValueError("columns= names no column.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError as error:
            raise ValueError(str(error)) from error

    def allow(self, source: object, *names: str) -> None:
        """Refuse every option that this source would ignore. Any source takes those that `narrow` applies."""
        for option in fields(self):
            value = getattr(self, option.name)
            if option.name not in (*names, "columns") and value is not False and value != option.default:
                raise UnusableOption(Message(Option(option.name), f" does not apply to {source}."), option.name)

    def narrow(self, split: Split) -> Split:
        """Apply `columns`, `label=False` and `group=False` to series that did not come from a table."""
        if self.columns:
            positions = {str(at): split.channels[at] for at in range(-len(split.channels), len(split.channels))}
            names = [name if name in split.channels else positions.get(name, name) for name in map(str, self.columns)]
            split = split.with_channels(names)
        y, groups = None if self.label is False else split.y, None if self.group is False else split.groups
        return replace(split, y=y, groups=groups)


def fault(file: object, line: int | None, message: str) -> ValueError:
    """An error that says where a file is wrong."""
    place = f"{file}: " if line is None else f"{file}, line {line}: "
    return ValueError(Message(place, message))
