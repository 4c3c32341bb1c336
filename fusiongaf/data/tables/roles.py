"""Which column of a table is which: what logs and wide tables share."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fusiongaf.data.coded import Coded, find_changes
from fusiongaf.data.errors import either, listed
from fusiongaf.data.options import Options, names_column
from fusiongaf.data.tables.header import fold
from fusiongaf.data.tables.kinds import SAMPLE_ROWS
from fusiongaf.data.tables.names import id_rank, role_of, words
from fusiongaf.data.tables.table import Table
from fusiongaf.options.messages import Message, Option

_SINGLE_ROLES = ("label", "target", "group", "series", "channel")


@dataclass
class Roles:
    """Positions of columns.

    Attributes:
        columns: The readings.
        keys: Other IDs than the group. No window crosses a change in one.
        left_out: Every other column, with the reason.
    """

    columns: list[int] = field(default_factory=list)
    label: int | None = None
    target: int | None = None
    group: int | None = None
    series: int | None = None
    channel: int | None = None
    times: list[int] = field(default_factory=list)
    keys: list[int] = field(default_factory=list)
    left_out: dict[int, str] = field(default_factory=dict)

    @property
    def taken(self) -> set[int]:
        """The columns that have a role."""
        single = {getattr(self, name) for name in _SINGLE_ROLES} - {None}
        return {*single, *self.columns, *self.times, *self.keys}


def given_roles(table: Table) -> Roles:
    """The roles that the options give."""
    options = table.options
    header = table.header
    roles = Roles()
    for name in _SINGLE_ROLES:
        if names_column(getattr(options, name)):
            setattr(roles, name, header.find(getattr(options, name), name))
    roles.times = [header.find(wanted, "time") for wanted in options.time_columns]
    roles.columns = [header.find(wanted, "columns") for wanted in options.columns or ()]
    picked = set(roles.columns)
    if len(picked) < len(roles.columns) or picked & {roles.label, roles.target}:
        raise table.fault(None, Option("columns"), " names a column twice, or names the label.")
    return roles


def seeks_label(options: Options) -> bool:
    return options.label is None and options.target is None


def holds_readings(table: Table, column: int) -> bool:
    """Whether a column begins with fractions that seldom repeat, as labels and IDs do not."""
    if table.kinds[column] != "number":
        return False
    values = table.sample(column)
    return bool((values % 1).any()) and 2 * len(set(values)) > min(len(table), SAMPLE_ROWS)


def count_distinct(table: Table, column: int, most: float) -> int | None:
    """How many values a column has, or None if it has more than `most`."""
    first_rows = 200_000
    if len(table) > first_rows and 2 * table[column].head(first_rows).n_unique() > first_rows:
        return None
    count = len(table.coded(column).values)
    return count if count <= most else None


def repeats(table: Table, column: int, most: float) -> bool:
    """Whether a column has several values, and no more than `most`."""
    return (count_distinct(table, column, most) or 0) > 1


def determines(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether each value of `first` goes with one value of `second` alone."""
    heads = np.append(0, find_changes([first, second]))
    order = heads[np.argsort(first[heads], kind="stable")]
    same = first[order][1:] == first[order][:-1]
    return bool((second[order][1:] == second[order][:-1])[same].all())


def are_copies(first: Coded, second: Coded) -> bool:
    """Whether two columns differ only in how they spell their values."""
    return determines(first.codes, second.codes) and determines(second.codes, first.codes)


def named_labels(table: Table, columns: Sequence[int]) -> list[int]:
    """Those of the columns whose names say that they are the label. Copies count once."""
    hint = table.header.hint
    named = [column for column in columns if fold(hint(column)) == "label"]
    if not named:
        named = [column for column in columns if role_of(hint(column)) == "label"]
        named = [column for column in named if not holds_readings(table, column)]
    if not named:
        named = [column for column in columns if hint(column).lower() == "y"]
        if named and _has_x_axis(table):
            return []
        named = [column for column in named if not holds_readings(table, column)]
    if len(named) > 1 and len(table) >= 8:
        named.sort(key=lambda column: table.kinds[column] != "text")
        if all(are_copies(table.coded(named[0]), table.coded(other)) for other in named[1:]):
            return named[:1]
    return sorted(named)


def which_label(table: Table, columns: Sequence[int]) -> ValueError:
    options = either([Option("label", table.header.reference(column)) for column in columns])
    none = Option("label", False)
    return table.ask("which column is the label? Pass ", options, ", or ", none, " if none is.")


def choose_group(table: Table, ids: Sequence[int], labels: Coded | None) -> list[int]:
    """Order ID columns so that the first keeps each person or machine on one side of a split."""
    if len(ids) < 2:
        return list(ids)
    coded = {column: table.coded(column) for column in ids}
    ranks = {column: id_rank(table.header.hint(column)) for column in ids}
    by_size = sorted(ids, key=lambda column: len(coded[column].values))
    # A column that only repeats the label would put each class on one side.
    candidates = [at for at in by_size if labels is None or not are_copies(coded[at], labels)]
    candidates = candidates or by_size
    best = min(ranks[column] for column in candidates)
    if best < 2:
        candidates = [column for column in candidates if ranks[column] == best]
    # An ID that lies within a coarser one, as a trial within a subject, is not the group.
    candidates = [
        column
        for position, column in enumerate(candidates)
        if not any(determines(coded[column].codes, coded[at].codes) for at in candidates[:position])
    ]
    best = min(ranks[column] for column in candidates)
    candidates = [column for column in candidates if ranks[column] == best]
    if len(candidates) > 1:
        # Of IDs that cross, the outer one has each of its values in one run of rows.
        outer = [
            column
            for column in candidates
            if len(find_changes([coded[column].codes])) < len(coded[column].values)
        ]
        if len(outer) != 1 and not table.options.roles:
            options = either([Option("group", table.header.reference(at)) for at in candidates])
            raise table.ask("which column names the person or the machine? Pass ", options, ".")
        candidates = outer or candidates
    return [candidates[0], *(column for column in by_size if column != candidates[0])]


def read_key(table: Table, column: int, role: str = "group") -> Coded:
    """An ID column, which must be filled in."""
    table.check([column])
    coded = table.coded(column)
    row = coded.first_missing()
    if row is not None:
        parts: list[str | Option] = [f"the {role} ({table.name(column)}) is missing. Fill it in"]
        if role != "series":
            parts += [", or pass ", Option(role, False)]
        raise table.fault(row, *parts, ".")
    return coded


def read_targets(table: Table, column: int) -> np.ndarray:
    values = table.numbers(column)
    table.check([column])
    if np.isinf(values).any():
        raise table.fault(int(np.isinf(values).argmax()), "the target is infinite.")
    return values


def describe_columns(table: Table, roles: Roles) -> list[str]:
    """Notes on the columns that were taken, and on those that were left out."""
    notes: list[str] = []
    for word, column in (
        ("labels", roles.label),
        ("targets", roles.target),
        ("groups", roles.group),
    ):
        if column is None:
            continue
        notes.append(Message(f"{word} from {table.name(column)}", kind="role"))
        if word != "targets":
            notes += _alike_spellings(table.name(column), table.coded(column))
    names_by_reason: dict[str, list[str]] = {}
    taken = roles.taken - set(roles.keys)
    for column, reason in sorted(roles.left_out.items()):
        if column not in taken:
            names_by_reason.setdefault(reason, []).append(table.name(column))
    for reason, names in names_by_reason.items():
        why = _why_not_picked(table.options) if reason == "not picked" else reason
        parts: list[str | Option] = ["columns left out (", why, f"): {listed(names, 20)}"]
        if reason in ("counts the rows", "follows the label", "constant within each recording"):
            parts += ["; to read one as a sensor, name it in ", Option("columns")]
        notes.append(Message(*parts, kind="left-out"))
    return notes


def remember(table: Table, roles: Roles) -> dict[str, Any]:
    """The roles as plain data, by name, for `resolve_options` to apply to another table."""
    options = table.options
    header = table.header
    remembered: dict[str, Any] = {
        "layout": "log" if options.is_log else "wide",
        "named": header.written is not None,
        "picked": options.columns is not None,
        "columns": None,
    }
    if header.written is None:
        remembered["width"] = header.width
    if header.written or options.is_log or options.columns:
        remembered["columns"] = [header.reference(column) for column in roles.columns]
    for name in _SINGLE_ROLES:
        column = getattr(roles, name)
        if column is not None:
            remembered[name] = header.reference(column)
        elif getattr(options, name) is False:
            remembered[name] = False
    if roles.times:
        remembered["time"] = [header.reference(column) for column in roles.times]
    elif options.time is False:
        remembered["time"] = False
    if roles.keys:
        remembered["keys"] = [header.reference(column) for column in roles.keys]
    for name in ("time_unit", "max_gap", "missing"):
        if getattr(options, name) != getattr(Options, name):
            remembered[name] = getattr(options, name)
    return remembered


def _why_not_picked(options: Options) -> str:
    if options.roles:
        return "not read in training"
    return Message("not in ", Option("columns"))


def _has_x_axis(table: Table) -> bool:
    """Beside `x` or `acc_x`, a column `y` is an axis and not the label."""
    names = (name for name in table.header.written or [] if name[-1:] in "xX")
    return any(words(name)[-1:] == ("x",) and not any(map(str.isdigit, name)) for name in names)


def _alike_spellings(name: str, coded: Coded) -> list[str]:
    if coded.values.dtype.kind != "U":
        return []
    notes = []
    first_spellings: dict[str, str] = {}
    for value in coded.values.tolist():
        folded = unicodedata.normalize("NFKC", value).casefold().rstrip(".")
        first = first_spellings.setdefault(folded, value)
        if first != value:
            notes.append(f"in {name}, {first!r} and {value!r} count as two")
    return notes
