"""A table to a Split: give its columns their roles, and make series or windows of it."""

from dataclasses import replace

import polars as pl

from fusiongaf.data.cells import describe_totals
from fusiongaf.data.dataset import Split
from fusiongaf.data.options import names_column
from fusiongaf.data.tables.labels import OutsideLabels, apply_labels_table
from fusiongaf.data.tables.long import read_long
from fusiongaf.data.tables.names import hints_at_channel
from fusiongaf.data.tables.roles import given_roles
from fusiongaf.data.tables.table import Table
from fusiongaf.data.tables.wide import read_wide
from fusiongaf.data.tables.wide_roles import LabelFirst
from fusiongaf.options.messages import Message

_TEXT_OPTIONS = ("header", "skip", "decimal", "sheet", "encoding")


def read_table(
    table: Table, *, label_first: LabelFirst = "no", outside: OutsideLabels | None = None
) -> Split:
    """`outside` has any labels that the folders give."""
    _refuse_totals(table)
    given = table.options
    if given.labels is not None:
        outside = apply_labels_table(table)
    outside = outside or OutsideLabels()
    picks_sensors = _picks_sensors(table)
    if picks_sensors:
        table.options = replace(table.options, columns=None)

    roles = given_roles(table)
    if table.options.is_log:
        split = read_long(table, roles, outside)
    else:
        split = read_wide(table, roles, outside, label_first)
    if picks_sensors:
        split = given.narrow(split, table.header.place)

    notes = split.notes
    remembered = split.roles
    if roles.label is None and roles.target is None and split.y is not None:
        notes = (Message(f"labels from {outside.labels_from}", kind="role"), *notes)
        source = "targets_from" if outside.labels is None else "labels_from"
        remembered = remembered | {source: outside.labels_from}
    assert split.origin is not None
    text_options = {name: getattr(given, name) for name in _TEXT_OPTIONS}
    origin = replace(split.origin, files=table.paths, text_options=text_options)
    return replace(split, notes=notes, roles=remembered, origin=origin)


def _picks_sensors(table: Table) -> bool:
    """Whether `columns=` names sensors that a column lists, and not columns."""
    options = table.options
    if not options.columns or any(map(table.header.matches, options.columns)):
        return False
    hinted = options.channel is None and any(map(hints_at_channel, table.header.written or []))
    return hinted or names_column(options.channel)


def _refuse_totals(table: Table) -> None:
    """Refuse a last row that a cell such as "Total" begins, unless that is one of the classes."""
    for column in table.other_types:
        cells = table[column]
        if cells.dtype not in (pl.String, pl.Enum, pl.Categorical):
            continue
        problem = describe_totals(cells[-1] or "")
        if problem and (cells == cells[-1]).sum() == 1:
            raise table.fault(len(table) - 1, problem)
