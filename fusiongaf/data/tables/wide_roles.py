"""Which column is which, in a table with a row for each series."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from fusiongaf.data.coded import Coded, find_changes
from fusiongaf.data.errors import either
from fusiongaf.data.tables import names
from fusiongaf.data.tables.kinds import named_columns
from fusiongaf.data.tables.roles import (
    Roles,
    choose_group,
    determines,
    holds_readings,
    named_labels,
    repeats,
    seeks_label,
    which_label,
)
from fusiongaf.data.tables.steps import are_numbered
from fusiongaf.data.tables.table import Table
from fusiongaf.options.messages import Option

LabelFirst = Literal["no", "likely", "surely"]
"""Whether a file's name says that its first column is the label, as in the UCR archive."""

_FEWEST_ROWS = 8  # Fewer rows show no pattern.
_MOST_SENSORS = 64  # A table with more columns of numbers is not taken for a log.


class WideJudge:
    """Fills in the roles that the options leave open.

    Attributes:
        others: The columns that are not time steps and have no role.
        ids: Those of them that are named as IDs.
    """

    def __init__(
        self, table: Table, roles: Roles, outside: Coded | None, label_first: LabelFirst
    ) -> None:
        self.table = table
        self.options = table.options
        self.roles = roles
        self.labels = outside
        self.label_first = label_first
        self.hint = table.header.hint
        self.picked = bool(roles.columns)
        self.seeks_label = outside is None and seeks_label(self.options)
        self.others: list[int] = []
        self.ids: list[int] = []
        self.strays: list[int] = []
        self.has_times = bool(roles.times)

    def judge(self) -> None:
        table = self.table
        roles = self.roles
        first = next(column for column, kind in enumerate(table.kinds) if kind != "margin")
        if self.label_first == "surely" and self.seeks_label and table.header.written is None:
            roles.label = first
            self.seeks_label = False
        taken = roles.taken
        free = [at for at, kind in enumerate(table.kinds) if at not in taken and kind != "margin"]
        steps = self._set_aside_others(free)
        if not self.picked and self.options.layout is None and self.label_first != "surely":
            self._refuse_log(steps)
        steps = self._set_aside_counter(steps)
        if self.options.channel is None:
            roles.channel = self._find_named_channel()
        if self.seeks_label:
            roles.label = self._find_label(steps)
        if roles.label is not None:
            self.labels = table.coded(roles.label)
            if roles.label in steps:
                steps.remove(roles.label)
        if self.options.channel is None and roles.channel is None:
            self._ask_about_channel()
        if self.options.group is None:
            self._find_group()

        if self.picked:
            roles.left_out |= dict.fromkeys(steps, "not picked")
        else:
            roles.columns = self._without_copies(steps)
        if not roles.columns:
            problem = "found no column of readings. Name them with "
            raise table.fault(None, problem, Option("columns"), ".")

    def _set_aside(self, column: int, reason: str) -> None:
        self.roles.left_out[column] = reason
        self.others.append(column)

    def _set_aside_others(self, free: list[int]) -> list[int]:
        """Return the columns that may be time steps."""
        table = self.table
        named = set(named_columns(table.header, self.options))
        steps = []
        for column in free:
            kind = table.kinds[column]
            if kind == "number" and column not in named:
                steps.append(column)
                continue
            role = self._role(column) if column in named else None
            if role == "time" or kind == "time":
                self._set_aside(column, "time")
                self.has_times = self.options.time is not False
            elif role:
                self._set_aside(column, "ID" if role == "id" else "not the label")
                if role == "id":
                    self.ids.append(column)
            elif kind in ("number", "empty"):
                steps.append(column)
            else:
                self._set_aside(column, "text")
        if table.header.written and not self.picked:
            odd = names.odd_ones([self.hint(column) for column in steps])
            self.strays = [steps[position] for position in odd]
            for column in self.strays:
                self._set_aside(column, "not a time step")
                steps.remove(column)
        return steps

    def _role(self, column: int) -> names.Role | None:
        name = self.hint(column)
        if not name:
            return "id" if column == 0 else None
        role = names.role_of(name)
        if role == "id" and "unnamed" not in name.lower() and holds_readings(self.table, column):
            return None  # NO is also a gas, and Id a current.
        if role is None and names.hints_at_time(name) and self.table.kinds[column] == "number":
            steps = np.diff(self.table.sample(column))
            return "time" if len(steps) > 1 and np.mean(steps > 0) >= 0.9 else None
        return role

    def _refuse_log(self, steps: list[int]) -> None:
        """A log read without `window` would pass for many short series, with sensors for steps."""
        table = self.table
        width = len(steps)
        if not 0 < width < _MOST_SENSORS:
            return
        unit, counter = self._find_unit(steps)
        stems = {re.sub(r"[\d.,-]", "", self.hint(column)) for column in steps}
        named_sensors = len(stems) > max(1, width // 4)
        tall = len(table) >= 100 and width < 12
        timed = self.has_times and (named_sensors or tall)
        # Series of so few steps would be too short to image.
        narrow = len(table) >= 20 and width < 8 and not are_numbered(list(map(self.hint, steps)))
        is_log = width == 1 or timed or narrow or (tall and named_sensors) or unit is not None
        if not is_log and not self._begins_with_clock(steps):
            return
        evidence = ""
        if unit is not None and counter is not None:
            evidence = (
                f": {table.name(unit)} names a unit, and {table.name(counter)} counts up within it"
            )
        else:
            unit = next((at for at in self.ids if repeats(table, at, len(table) / 2)), None)
        runs = [len(table)]
        if unit is not None:
            runs = np.bincount(table.coded(unit).codes).tolist()
        parts: list[str | Option] = [f"this looks like one row for each time step{evidence}. Pass "]
        parts += [Option("window", max(2, min(30, min(runs)))), " or another length to cut windows"]
        if unit is not None:
            parts += [", or ", Option("series", table.header.reference(unit))]
            parts += [" for one series of each"]
        parts += [". If each row is a series, name its steps with ", Option("columns"), "."]
        raise table.fault(None, *parts, kind="needs-window")

    def _begins_with_clock(self, steps: list[int]) -> bool:
        """Whether, with no header, the first column alone rises in even steps other than 1."""
        if self.table.header.written or len(self.table) < 20:
            return False
        first, second = (np.diff(self.table.sample(column)) for column in steps[:2])
        if len(first) < 19 or not (first > 0).all() or (first == 1).all() or (second > 0).all():
            return False
        return bool(first.max() < 1.5 * first.min())

    def _find_unit(self, steps: list[int]) -> tuple[int, int] | tuple[None, None]:
        """Two of the first columns, of which one names a unit and the other counts within it."""
        table = self.table
        named_steps = re.fullmatch(r"(t|time|step)_?0+", self.hint(steps[0]))
        if named_steps or len(table) < 2 * _FEWEST_ROWS:
            return None, None
        candidates = sorted({*self.others[:3], *steps[:3]})[:4]
        for counter in candidates:
            # In `subject,trial,t0,t1,...` the rows are series, though the trials count up too.
            name = self.hint(counter)
            counts_time = set(names.words(name)) & {"cycle", "time", "step", "timestep", "frame"}
            if names.role_of(name) and not counts_time:
                continue
            if table.kinds[counter] != "number":
                continue
            counting = np.diff(table.numbers(counter, slice(10_000))) == 1
            if counting.mean() < 1 - 1 / _FEWEST_ROWS or counting.all():
                continue
            restarts = np.flatnonzero(~counting) + 1
            for unit in candidates:
                cells = table[unit].head(10_000).to_physical().to_numpy()
                is_other = unit == counter or names.role_of(self.hint(unit)) == "label"
                if not is_other and np.array_equal(find_changes([cells]), restarts):
                    return unit, counter
        return None, None

    def _set_aside_counter(self, steps: list[int]) -> list[int]:
        """A first column that numbers the rows is no time step."""
        if self.picked or self.label_first == "surely" or len(steps) < 3:
            return steps
        if not self._counts_rows(steps[0]) or self._counts_rows(steps[2]):
            return steps
        if are_numbered([self.hint(column) for column in steps[:2]]):
            return steps
        self._set_aside(steps[0], "counts the rows")
        return steps[1:]

    def _counts_rows(self, column: int) -> bool:
        values = self.table.sample(column)
        return len(values) >= _FEWEST_ROWS and bool((np.diff(values) == 1).all())

    def _find_label(self, steps: list[int]) -> int | None:
        table = self.table
        if table.header.written is None:
            label = self._leading_label(steps)
            if label is not None:
                return label
        else:
            named = self._named_labels(steps)
            if len(named) > 1:
                raise which_label(table, named)
            if named:
                return named[0]
        texts = [
            column
            for column in self.others
            if self.roles.left_out[column] == "text" and column != self.roles.channel
            if table.kinds[column] != "nested" and repeats(table, column, len(table) - 1)
        ]
        suspects = []
        if not self.picked:
            suspects = [
                at for at in self.strays if self._is_whole(at) and not self._counts_rows(at)
            ]
            suspects += self._label_like(steps)
        if len(texts) == 1:
            text = table.coded(texts[0]).codes
            copies = [at for at in suspects if self._follows(at, text)]
            suspects = [column for column in suspects if column not in copies]
        if len(texts) > 1 or suspects:
            raise which_label(table, texts + suspects)
        return texts[0] if texts else None

    def _named_labels(self, steps: list[int]) -> list[int]:
        table = self.table
        short = steps if len(steps) < _MOST_SENSORS else [steps[0], steps[-1]]
        named = named_labels(table, sorted([*self.others, *short]))
        if named or self.picked:
            return named
        numbered = bool(self.strays) or are_numbered([self.hint(column) for column in steps[:50]])
        return [
            column
            for column in self.others
            if numbered and names.hints_at_label(self.hint(column))
            if not holds_readings(table, column)
        ]

    def _leading_label(self, steps: list[int]) -> int | None:
        """With no header, the first column is the label if it looks like one."""
        table = self.table
        others = [at for at in self.others if self.roles.left_out[at] != "counts the rows"]
        if not steps and not others:
            return None
        first = min([*others, *steps[:1]])
        if any(column < first for column in self.roles.taken):
            return None
        expected = self.label_first != "no"
        if first in others:
            return first if expected and table.kinds[first] in ("text", "switch") else None
        if holds_readings(table, first):
            return None
        values = table.sample(first)
        distinct = len(set(values))
        repeated = distinct <= 0.75 * len(values)
        stands_out = any(holds_readings(table, column) for column in steps[1:9])
        small = bool((np.abs(values) < 100).all())
        if expected and (repeated or stands_out or small):
            return first
        if repeated and stands_out and distinct > 1:
            return first
        if expected or stands_out or repeated:
            raise which_label(table, [first])
        return None

    def _is_whole(self, column: int) -> bool:
        values = self.table.sample(column)
        return len(values) > 0 and not (values % 1).any()

    def _label_like(self, steps: list[int]) -> list[int]:
        """Steps that, unlike most, hold a few whole numbers, and are at an end or named so."""
        table = self.table
        if not steps or (table.header.written and are_numbered(list(map(self.hint, steps)))):
            return []
        hinted = [
            at for at in steps if table.header.written and names.hints_at_label(self.hint(at))
        ]
        rows = slice(None, None, max(1, len(table) // 2000))

        def count_classes(column: int) -> int:
            """0 unless the column holds a few whole numbers."""
            values = table.numbers(column, rows)
            count = len(np.unique(values))
            few = not (values % 1).any() and count <= min(100, max(2, len(values) / 2))
            return count if few else 0

        suspects = [at for at in sorted({steps[0], steps[-1], *hinted}) if count_classes(at) > 1]
        spread = steps[:: max(1, len(steps) // 32)]
        if suspects and 2 * sum(count_classes(column) > 0 for column in spread) > len(spread):
            return []
        return suspects

    def _follows(self, column: int, labels: np.ndarray) -> bool:
        """Whether a column has several values, and the labels tell which one it takes."""
        classes = int(labels.max()) + 1
        if len(self.table) < max(_FEWEST_ROWS, 2 * classes) or not repeats(
            self.table, column, classes
        ):
            return False
        return determines(labels, self.table.coded(column).codes)

    def _without_copies(self, steps: list[int]) -> list[int]:
        """Leave out a copy of the label at either end of readings that are fractions."""
        if self.labels is None or self.label_first == "surely" or len(steps) < 3:
            return steps
        for column, neighbour in ((steps[0], steps[1]), (steps[-1], steps[-2])):
            if not self._is_whole(column) or not holds_readings(self.table, neighbour):
                continue
            numbered = are_numbered([self.hint(column), self.hint(neighbour)])
            if not numbered and self._follows(column, self.labels.codes):
                self._set_aside(column, "follows the label")
                steps.remove(column)
        return steps

    def _find_named_channel(self) -> int | None:
        """A column such as `feature`, where each series has a row for each of its channels."""
        for column in self.others:
            if names.hints_at_channel(self.hint(column)) and column not in self.ids:
                named = named_labels(self.table, self.others) if self.seeks_label else []
                label = named[0] if named else self.roles.label
                if self._forms_grid(column, None if label is None else self.table.coded(label)):
                    return column
        return None

    def _ask_about_channel(self) -> None:
        if self.labels is None or not self.ids or self.options.roles:
            return
        for column in self.others:
            is_text = self.table.kinds[column] == "text" and column not in self.ids
            if is_text and column != self.roles.label and self._forms_grid(column, self.labels):
                reference = self.table.header.reference(column)
                options = either([Option("channel", reference), Option("channel", False)])
                question = f"does {reference!r} name the channels of each series? Pass "
                raise self.table.ask(question, options, ".")

    def _forms_grid(self, channel: int, labels: Coded | None) -> bool:
        if not repeats(self.table, channel, len(self.table) / 2):
            return False
        series = number_series(self.table, channel, self.series_keys(channel))
        return series is not None and (labels is None or determines(series, labels.codes))

    def series_keys(self, channel: int) -> list[int]:
        """The columns that may tell whose channel a row is."""
        table = self.table
        channels = table.coded(channel)
        most = len(table) / len(channels.values)
        given = [] if self.roles.group is None else [self.roles.group]
        return [
            column
            for column in (*given, *self.others)
            if column != channel and table.kinds[column] != "nested"
            if not holds_readings(table, column) and repeats(table, column, most)
            if not determines(channels.codes, table.coded(column).codes)
        ]

    def _find_group(self) -> None:
        table = self.table
        roles = self.roles
        most: float = len(table) - 1
        if roles.channel is not None:
            most = len(table) / len(table.coded(roles.channel).values) - 1
        ids = [column for column in self.ids if not names.is_counter(self.hint(column))]
        ids = [
            column for column in ids if column not in roles.taken and repeats(table, column, most)
        ]
        if not any(names.id_rank(self.hint(column)) < 3 for column in ids):
            ids += [column for column in self.others if self._names_subjects(column, most / 2)]
        if ids:
            roles.group = choose_group(table, ids, self.labels)[0]

    def _names_subjects(self, column: int, most: float) -> bool:
        """Whether text under an unknown name is P1, P2, ..., and is not the label or its copy."""
        table = self.table
        if self.labels is None or column in self.roles.taken or column in self.ids:
            return False
        if table.kinds[column] != "text" or not repeats(table, column, most):
            return False
        coded = table.coded(column)
        if coded.first_missing() is not None or determines(self.labels.codes, coded.codes):
            return False
        return names.are_numbered_ids(coded.values.tolist())


def number_series(table: Table, channel: int, keys: Sequence[int]) -> np.ndarray | None:
    """Each row's series, in order of appearance, if each series has one row for each channel.

    With no `keys`, the channels must come in the same order again and again.
    """
    codes = table.coded(channel).codes
    count = int(codes.max()) + 1
    series = np.arange(len(table)) // count
    if keys:
        columns = np.column_stack([table.coded(column).codes for column in keys])
        _, firsts, inverse = np.unique(columns, axis=0, return_index=True, return_inverse=True)
        by_keys = firsts.argsort().argsort()[inverse.ravel()]
        # Keys such as the subject alone leave several series together.
        if by_keys.max() == series.max() or not determines(series, by_keys):
            series = by_keys
    cells = np.bincount(series * count + codes, minlength=(series.max() + 1) * count)
    return series if (cells == 1).all() else None
