"""Logs in which several rows share each time: one for each sensor, or for each subject."""

from collections.abc import Sequence

import numpy as np

from fusiongaf.data.coded import find_changes
from fusiongaf.data.errors import either
from fusiongaf.data.logs.log import Clock
from fusiongaf.data.tables import names
from fusiongaf.data.tables.content import HEAD_ROWS
from fusiongaf.data.tables.roles import determines, holds_readings, repeats
from fusiongaf.data.tables.table import Table
from fusiongaf.options.messages import Option

_MOST_SENSORS = 1000
_VALUE_WORDS = {"value", "val", "reading", "wert", "messwert", "valor", "valeur", "valore"}


def find_sensor_column(table: Table, free: Sequence[int], clock: Clock | None) -> int | None:
    """The column that names each row's sensor, as in `time,sensor,value`."""
    readings = [column for column in free if _holds_values(table, column)]
    if not readings:
        return None
    one_value = len(readings) == 1
    named_value = bool(_VALUE_WORDS & set(names.words(table.header.hint(readings[0]))))
    for column in free:
        name = table.header.hint(column)
        hinted = names.hints_at_channel(name)
        is_id = "id" in names.words(name)
        if column in readings or (is_id and (not one_value or table.options.group is not None)):
            continue
        is_plain_text = table.kinds[column] == "text" and not names.role_of(name)
        if not hinted and not (one_value and is_plain_text and not names.hints_at_label(name)):
            continue
        if not _shares_rows(table, column, clock) or _belongs_to_subject(table, free, column):
            continue
        values = [str(value).lower() for value in table.coded(column).values]
        sensor_names = sum(names.hints_at_sensor(at) or at in ("x", "y", "z") for at in values)
        if (hinted and not is_id) or 2 * sensor_names >= len(values):
            return column
        if (hinted or named_value) and table.options.group is None and not table.options.columns:
            reference = table.header.reference(column)
            options = either([Option("channel", reference), Option("group", reference)])
            raise table.ask(f"does {name!r} name a sensor or a subject? Pass ", options, ".")
    return None


def _shares_rows(table: Table, column: int, clock: Clock | None) -> bool:
    """Whether a column's few values take turns, or each have a block of rows of the same times."""
    if not repeats(table, column, min(_MOST_SENSORS, len(table) / 4)):
        return False
    codes = table.coded(column).codes
    takes_turns = 2 * len(find_changes([codes])) > len(table)
    if table.kinds[column] == "text":
        return takes_turns or _overlap_in_time(codes, clock)
    # A column such as `signal` may be a sensor itself, with readings that are whole numbers.
    return (takes_turns and _cycles(codes)) or _shares_times(codes, clock)


def find_interleaved(
    table: Table, free: Sequence[int], clock: Clock | None, keys: Sequence[np.ndarray]
) -> int | None:
    """A column of few values that alone tells apart the rows that share a time.

    With no clock, it is text that comes in the same order again and again.
    """
    if clock is None:
        texts = [at for at in free if table.kinds[at] == "text"]
        texts = [at for at in texts if not names.hints_at_label(table.header.hint(at))]
        few = [at for at in texts if repeats(table, at, len(table) / 8)]
        return next((at for at in few if not keys and _takes_strict_turns(table, at)), None)
    known = [clock.ticks[:HEAD_ROWS], *(codes[:HEAD_ROWS] for codes in keys)]
    rows = len(known[0])
    if rows < 8 or np.all(known[0][1:] > known[0][:-1]):
        return None
    stamps = _count_combinations(known)
    if 1.5 * stamps > rows:
        return None
    for column in free:
        if holds_readings(table, column) or names.hints_at_sensor(table.header.hint(column)):
            continue
        if table[column].head(rows).n_unique() > 2 * rows / stamps:
            continue
        codes = table.coded(column).codes[:rows]
        if 4 * len(find_changes([codes])) > rows and _count_combinations([*known, codes]) == rows:
            return column
    return None


def _holds_values(table: Table, column: int) -> bool:
    if table.kinds[column] != "number":
        return False
    name = table.header.hint(column)
    if _VALUE_WORDS & set(names.words(name)) or holds_readings(table, column):
        return True
    if names.role_of(name) or names.hints_at_label(name) or names.hints_at_channel(name):
        return False
    return len(set(table.sample(column))) > 1


def _takes_strict_turns(table: Table, column: int) -> bool:
    codes = table.coded(column).codes
    return bool(np.all(codes[1:] != codes[:-1])) and _cycles(codes)


def _cycles(codes: np.ndarray) -> bool:
    """Whether the values come in the same order again and again."""
    period = int(codes.max()) + 1
    head = codes[:HEAD_ROWS]
    return bool(np.mean(head[period:] == head[:-period]) > 0.9)


def _shares_times(codes: np.ndarray, clock: Clock | None) -> bool:
    """Whether each time has several rows, and no two of them have the same code."""
    if clock is None:
        return False
    several = 1.5 * _count_combinations([clock.ticks]) <= len(codes)
    return several and _count_combinations([clock.ticks, codes]) == len(codes)


def _overlap_in_time(codes: np.ndarray, clock: Clock | None) -> bool:
    """Whether time goes back wherever the code changes, as it does if sensors are stacked."""
    if clock is None:
        return False
    changes = find_changes([codes])
    newest_first = np.mean(np.diff(clock.ticks[:HEAD_ROWS]) < 0) > 0.5
    steps = clock.ticks[changes] - clock.ticks[changes - 1]
    return bool(np.mean(steps > 0 if newest_first else steps < 0) >= 0.5)


def _belongs_to_subject(table: Table, free: Sequence[int], column: int) -> bool:
    """Whether each subject, machine or file has one value of it alone."""
    codes = table.coded(column).codes
    if table.files is not None and determines(table.files.codes, codes):
        return True
    for other in free:
        name = table.header.hint(other)
        is_id = names.role_of(name) == "id" and names.id_rank(name) != 2 and name.lower() != "unit"
        if other != column and is_id and determines(table.coded(other).codes, codes):
            return True
    return False


def _count_combinations(columns: Sequence[np.ndarray]) -> int:
    order = np.lexsort(columns)
    return 1 + len(find_changes([column[order] for column in columns]))
