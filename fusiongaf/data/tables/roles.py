"""Decide which columns are values, label, group and time, from the options, the names and the first rows."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from fusiongaf.data.cells import is_missing, is_number
from fusiongaf.data.options import Column, Options, UnusableOption
from fusiongaf.data.tables.names import hints_at, is_counter, odd_ones, role_of, words
from fusiongaf.data.tables.table import Table, name_of
from fusiongaf.data.tables.times import is_time
from fusiongaf.messages import Message, Option

_NEARLY_A_NUMBER = re.compile(r"\W*\d[\d.,]*(?:e[-+]?\d+)?(?:\W*$|\s|°)|\d+[.,]\d+[^\d.,]|[-+]?inf$", re.IGNORECASE)


@dataclass
class Roles:
    """Positions of columns."""

    values: list[int] = field(default_factory=list)
    label: int | None = None
    group: int | None = None
    times: list[int] = field(default_factory=list)
    ids: list[int] = field(default_factory=list)
    """Each is a group if its values repeat."""
    texts: list[int] = field(default_factory=list)
    """One may be the label, if no column's name says which is."""
    left_out: dict[int, str] = field(default_factory=dict)
    """Every other column, with the reason."""


def assign(table: Table, options: Options, default_label: int | None) -> Roles:
    """`default_label` is where the format keeps its label, if it has such a place."""
    label, group, time = (
        None if wanted is None or wanted is False else find(table, wanted, option)
        for option, wanted in (("label", options.label), ("group", options.group), ("time", options.time))
    )
    picked = [find(table, wanted, "columns") for wanted in options.columns or ()]
    if label in picked or len(set(picked)) < len(picked):
        raise table.fault(None, "columns= names a column twice, or names the label.")
    roles = Roles(picked.copy(), label, group, [] if time is None else [time])
    taken = {label, group, time, *picked}
    if options.label is None:
        roles.label = _find_label(table, options, taken, default_label)
    seeking_label = roles.label is None and options.label is None

    for column, cells in enumerate(table.sample):
        if column in taken or column == roles.label:
            continue
        name = table.names[column] if table.names else None
        role = role_of(name) if name else "id" if name == "" and column == 0 else None
        if role == "id" and name and "unnamed" not in name.lower() and _varies(table, column):
            role = None  # NO is also a gas, and Id a current.
        kind = _kind(cells)
        if kind == "empty" and not name and not any(cells) and (name == "" or not roles.values):
            continue  # A margin beside the table.
        if role == "time" or kind == "time" or _passes_for_time(table, column, options):
            roles.left_out[column] = "time"
            if options.time is None and kind != "empty" and (kind != "text" or re.search(r"\d", cells[0])):
                roles.times.append(column)
        elif role:
            roles.left_out[column] = "ID" if role == "id" else "not the label"
            if role == "id" and options.group is None and not is_counter(name or ""):
                roles.ids.append(column)
        elif kind == "text" or (kind == "switch" and (seeking_label or not options.window)):
            roles.left_out[column] = "text"
            if seeking_label:
                roles.texts.append(column)
        elif picked:
            roles.left_out[column] = "not in columns="
        else:
            roles.values.append(column)
    if not roles.values:
        raise table.fault(None, "found no column of readings. Name them with columns=.")
    return roles


def find(table: Table, wanted: Column, option: str) -> int:
    """The position of a column given by name, in any letter case and spacing, or by position."""
    width = len(table.sample)
    names = [name_of(table, column) for column in range(width)] if isinstance(wanted, str) else table.names or []
    if isinstance(wanted, str):
        for spell in (str, _fold):
            target = spell(wanted)
            if matches := [column for column, name in enumerate(names) if spell(name) == target]:
                if len(matches) > 1:
                    raise table.fault(None, f"columns {matches} are all named {wanted!r}. Give {option}= a position.")
                return matches[0]
    if re.fullmatch(r"-?\d+", str(wanted)) and -width <= int(wanted) < width:
        return int(wanted) % width
    if table.names is None:
        known = f"There is no header, so give a position from 0 to {width - 1}, or pass header=True."
    elif near := difflib.get_close_matches(str(wanted), names):
        known = f"Did you mean {' or '.join(map(repr, near))}?"
    else:
        known = f"The columns are {', '.join(names if len(names) < 25 else [*names[:12], '...', *names[-12:]])}."
    raise UnusableOption(str(table.fault(None, f"{option}={wanted!r} names no column. {known}")), option)


def _fold(name: str) -> str:
    return re.sub(r"[\s_]", "", name).casefold()


def _find_label(table: Table, options: Options, taken: set[int | None], default: int | None) -> int | None:
    if table.names is None:
        return _leading_label(table, options, taken, default is not None)
    if default is not None and default < 0:
        return None if (last := len(table.names) + default) in taken else last
    free = {column: name for column, name in enumerate(table.names) if column not in taken}
    named = [column for column, name in free.items() if _fold(name) == "label"] or [
        column for column, name in free.items() if role_of(name) == "label" and not _varies(table, column)
    ]
    if not named and not any(words(name)[-1:] == ["x"] and not re.search(r"\d", name) for name in table.names):
        named = [column for column, name in free.items() if name.lower() == "y" and not _varies(table, column)]
    if not named and options.window is None and options.columns is None:
        odd = [list(free)[position] for position in odd_ones(list(free.values()))]
        named = [column for column in odd if hints_at("label", free[column]) and not _varies(table, column)]
    if len(named) > 1:
        raise which_label(table, named)
    return named[0] if named else None


def _leading_label(table: Table, options: Options, taken: set[int | None], expected: bool) -> int | None:
    """With no header, the first column is the label if it looks like one. The archives' formats `expect` it."""
    first = next(column for column, cells in enumerate(table.sample) if any(cells))
    cells = table.sample[first]
    if options.window or first in taken or _kind(cells) == "time":
        return None
    if _kind(cells) in ("text", "switch"):
        return first if expected else None
    if _varies(table, first):
        return None
    repeats = len(set(cells)) <= len(cells) * 0.75
    stands_out = any(_varies(table, column) for column in range(first + 1, min(first + 9, len(table.sample))))
    small = all(abs(number) < 100 for number in _numbers(cells))
    if (expected and (repeats or stands_out or small)) or (repeats and stands_out and len(set(cells)) > 1):
        return first
    if expected or stands_out or repeats:
        raise which_label(table, [first])
    return None


def which_label(table: Table, columns: Sequence[int]) -> ValueError:
    parts: list[str | Option] = ["which column is the label? Pass "]
    for column in columns:
        parts += [Option("label", table.names[column] if table.names else column), " or "]
    return table.fault(None, Message(*parts[:-1], ", or ", Option("label", False), " if there is none."))


def _kind(cells: Sequence[str]) -> str:
    if is_number(cells[-1]) and (cells[0][-1:].isdecimal() or is_missing(cells[0])):
        return "number"
    present = [cell for cell in cells if not is_missing(cell)]
    if not present:
        return "empty"
    if {cell.lower() for cell in present} <= {"true", "false"}:
        return "switch"
    if 2 * sum(map(is_time, present)) > len(present):
        return "time"
    # Numbers with a unit or a typing slip are refused by their line, not left out as text.
    numeric = sum(bool(_NEARLY_A_NUMBER.match(cell)) for cell in present)
    return "number" if 2 * numeric >= len(present) else "text"


def _numbers(cells: Sequence[str]) -> list[float]:
    plain = (cell.replace(",", ".") for cell in cells)
    return [float(cell) for cell in plain if re.fullmatch(r"[-+]?\d+\.?\d*([eE][-+]?\d+)?", cell)]


def _varies(table: Table, column: int) -> bool:
    """Whether a column holds fractions that seldom repeat, as readings do and labels do not."""
    numbers = _numbers(list(dict.fromkeys(table.sample[column][:30])))
    return any(number % 1 for number in numbers) and 2 * len(numbers) > len(table.sample[column][:30])


def _passes_for_time(table: Table, column: int, options: Options) -> bool:
    """Whether a column keeps rising, and is named like a time or is the only such one of a recording with no header."""
    if table.names:
        name = table.names[column]
        return hints_at("time", name) and not re.search(r"\d", name) and _rises(table.sample[column])
    if column or not options.window or len(table.sample) == 1:
        return False
    return _rises(table.sample[0]) and not any(map(_rises, table.sample[1:]))


def _rises(cells: Sequence[str]) -> bool:
    numbers = _numbers(cells)
    return len(numbers) > 2 and sum(before < after for before, after in pairwise(numbers)) >= 0.9 * (len(numbers) - 1)
