"""A table's column names: find a column, and apply the roles that were judged on another table."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fusiongaf.data.dataset import are_unnamed
from fusiongaf.data.errors import fault, listed, unusable
from fusiongaf.data.options import Column, Options
from fusiongaf.data.tables.names import shapes_of
from fusiongaf.options.messages import Option

# MATLAB files of one set may number their variables by file: X097_DE_time, X105_DE_time.
_FILE_PREFIX = re.compile(r"^X\d{3,}_")


@dataclass(frozen=True, eq=False)
class Header:
    """The columns of the table at `place`. `written` has their names, if the table gives any."""

    place: str
    written: list[str] | None
    width: int

    @cached_property
    def names(self) -> list[str]:
        """Each column's name, or one made of its position."""
        written = self.written or [""] * self.width
        return [name or f"column_{column}" for column, name in enumerate(written)]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            positions.setdefault(name, []).append(column)
        return positions

    @cached_property
    def _folded_positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            positions.setdefault(fold(name), []).append(column)
        return positions

    def hint(self, column: int) -> str:
        """A column's name as it is written, which is empty if it has none."""
        return self.written[column] if self.written else ""

    def reference(self, column: int) -> Column:
        """How an option should name this column."""
        name = self.hint(column)
        return name if name and len(self._positions[name]) == 1 else column

    def matches(self, wanted: Column) -> list[int]:
        """The columns of this name, in any letter case and spacing, or at this position."""
        if isinstance(wanted, str):
            found = self._positions.get(wanted) or self._folded_positions.get(fold(wanted))
            if found:
                return found
        if re.fullmatch(r"-?\d+", str(wanted)) and -self.width <= int(wanted) < self.width:
            return [int(wanted) % self.width]
        return []

    def find(self, wanted: Column, option: str) -> int:
        """The one column that the value of an option names."""
        found = self.matches(wanted)
        if len(found) == 1:
            return found[0]
        if found:
            problem = f"columns {found} are all named {wanted!r}. Give "
            raise fault(self.place, None, problem, Option(option), " a position.")
        advice: list[str | Option]
        near = difflib.get_close_matches(str(wanted), self.names)
        if self.written is None:
            advice = [f"There is no header, so give a position from 0 to {self.width - 1}"]
            advice += [", or pass ", Option("header", True), "."]
        elif near:
            advice = [f"Did you mean {' or '.join(map(repr, near))}?"]
        else:
            advice = [f"The columns are {listed(self.names, 30)}."]
        raise unusable(self.place, Option(option), f" names no column {wanted!r}. ", *advice)


def fold(name: str) -> str:
    """A name without the differences of spelling that do not count."""
    return re.sub(r"[\s_]", "", without_file_prefix(name)).casefold()


def without_file_prefix(name: str) -> str:
    return _FILE_PREFIX.sub("", name)


def resolve_options(header: Header, options: Options, rows: int) -> Options:
    """The options for this table, with those left open filled in from `options.roles`.

    `rows` is the number of rows, or a lower bound if there are several.
    """
    roles = options.roles or {}
    if options.layout is None and roles.get("layout") == "log":
        options = replace(options, layout="log")
    if options.layout == "log" and _has_series_in_rows(header, rows):
        options = replace(options, layout=None)
    if "columns" not in roles or roles.get("layout", "log") != _layout(options):
        return options
    named = roles["named"] if "named" in roles else not are_unnamed(roles["columns"])
    if named != (header.written is not None):
        return options
    if header.written is None:
        roles = _shift_positions(roles, header.width)

    recalled: dict[str, Any] = {}
    for name in ("label", "target", "group", "series", "channel", "time"):
        value = roles.get(name)
        if value is None or getattr(options, name) is not None:
            continue
        wanted = value if isinstance(value, list) else [value]
        if value is False or all(_has_name(header, column) for column in wanted):
            recalled[name] = value
        elif name in ("label", "target") and options.label is None:
            recalled["label"] = False
    if options.target is not None or options.labels is not None:
        recalled.pop("label", None)
    if options.label is not None or options.labels is not None:
        recalled.pop("target", None)
    if options.columns is None and roles.get("columns"):
        recalled["columns"] = _recall_columns(header, roles, options.is_log)
    if options.time_unit is None and recalled.get("time"):
        recalled["time_unit"] = roles.get("time_unit")
    if options.max_gap == Options.max_gap:
        recalled["max_gap"] = roles.get("max_gap", options.max_gap)
    return replace(options, **recalled)


def _layout(options: Options) -> str:
    return "log" if options.is_log else "wide"


def _has_name(header: Header, column: Column) -> bool:
    """A remembered name such as "3" is never a position."""
    found = header.matches(column)
    if not found or isinstance(column, int):
        return bool(found)
    return fold(header.names[found[0]]) == fold(column)


def _has_series_in_rows(header: Header, rows: int) -> bool:
    """Whether a file that was expected to be one recording is plainly a wide table."""
    if header.width >= 200 or (rows == 1 and header.width >= 8):
        return True
    steps = [name for name in header.written or [] if re.fullmatch(r"(?i)(t|time|step)_?\d+", name)]
    # T1 to T8 may as well be thermometers, but then they are not numbered from 0.
    return len(steps) >= 8 and any(re.fullmatch(r"\D+0+", name) for name in steps)


def _shift_positions(roles: Mapping[str, Any], width: int) -> Mapping[str, Any]:
    """The roles for a table with no header, which may lack the column of labels."""
    if roles.get("width", width) == width:
        return roles
    label = roles.get("target", roles.get("label"))
    if not isinstance(label, int) or label is False or roles["width"] != width + 1:
        return {"label": roles.get("label")} if roles.get("layout") == "wide" else {}

    def shift(value: Any) -> Any:
        if isinstance(value, list):
            return [shift(column) for column in value]
        return value - 1 if isinstance(value, int) and value > label else value

    names = ("group", "series", "channel", "time", "columns")
    return {name: shift(roles.get(name)) for name in names} | {"label": False}


def _recall_columns(header: Header, roles: Mapping[str, Any], is_log: bool) -> list[Column] | None:
    """The remembered columns of readings, or None if this table's must be judged anew."""
    columns: Sequence[Column] = roles["columns"]
    if is_log and not roles.get("channel") and header.written:
        # `Split.with_channels` may have narrowed them.
        channels = roles.get("channels", columns)
        columns = channels if set(channels) < set(columns) else columns
    absent = [column for column in columns if not _has_name(header, column)]
    if len(absent) == len(columns) or (absent and header.written is None):
        return None
    if not is_log and header.written:
        shapes = shapes_of([str(column) for column in columns])
        numbered = {shape for shape in shapes if "0" in shape}
        steps = sum(shape in numbered for shape in shapes_of(header.written))
        longer = steps > len(columns) and not roles.get("picked")
        shorter = absent and set(shapes_of([str(column) for column in absent])) <= numbered
        if longer or shorter:
            return None
    if absent:
        problem = f"the channels differ from the training data's ({listed(columns)})"
        raise fault(header.place, None, f"{problem}; missing: {listed(absent)}.")
    return list(columns)
