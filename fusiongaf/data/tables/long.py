"""A table with a row for each time step, to a Split."""

from dataclasses import replace

import numpy as np

from fusiongaf.data.coded import Coded
from fusiongaf.data.dataset import Split
from fusiongaf.data.errors import fault
from fusiongaf.data.logs.log import Log
from fusiongaf.data.logs.pivoting import pivot
from fusiongaf.data.logs.reading import split_log
from fusiongaf.data.missing import blank_codes
from fusiongaf.data.origin import invert
from fusiongaf.data.tables.header import fold
from fusiongaf.data.tables.labels import OutsideLabels
from fusiongaf.data.tables.log_roles import LogJudge
from fusiongaf.data.tables.names import id_rank
from fusiongaf.data.tables.roles import (
    Roles,
    describe_columns,
    read_key,
    read_targets,
    remember,
)
from fusiongaf.data.tables.table import Table
from fusiongaf.options.messages import Message, Option, as_message


def read_long(table: Table, roles: Roles, outside: OutsideLabels) -> Split:
    """Windows of a log if the table's options have a window, and otherwise its whole series."""
    options = table.options
    if outside.key is not None and outside.key not in roles.taken:
        roles.keys.append(outside.key)
    judge = LogJudge(table, roles, outside.given_labels, outside.folder_labels)
    judge.judge()
    labels = _read_labels(table, roles) or outside.labels
    targets = outside.targets if roles.target is None else read_targets(table, roles.target)
    keys, tags = _read_keys(table, roles, outside)
    sensors = None if roles.channel is None else read_key(table, roles.channel, "channel")
    values = _take_readings(table, roles)
    log = Log(
        values=values,
        channels=_channel_names(table, roles),
        height=table.height,
        labels=labels,
        targets=targets,
        keys=keys,
        tags=tags,
        clock=judge.clock,
        rows=table.rows,
        positions=invert(table.rows, table.height),
    )
    try:
        if sensors is not None and roles.channel is not None:
            log = pivot(log, sensors, table.header.reference(roles.channel))
        values, missing_notes = blank_codes(log.values, log.channels, options.missing)
        split = split_log(replace(log, values=values), options)
    except ValueError as error:
        raise fault(table.header.place, None, as_message(error)) from None

    notes = [*table.notes, *describe_columns(table, roles)]
    remembered = {"channel": False} | remember(table, roles) | {"channels": split.channels}
    if roles.times and not table.is_signal:
        names = " and ".join(table.name(column) for column in roles.times)
        notes.append(Message(f"times from {names}", kind="role"))
    if roles.group is None and "group" in tags:
        remembered["groups_from"] = _group_source(table, roles, outside)
        notes.append(Message(f"groups from {remembered['groups_from']}", kind="role"))
    split = replace(
        split, notes=(*notes, *missing_notes, *split.notes), roles=remembered | split.roles
    )
    wanted = (options.roles or {}).get("channels", [])
    if sensors is not None and wanted and set(wanted) <= set(split.channels):
        split = split.with_channels(wanted)
    return split


def _channel_names(table: Table, roles: Roles) -> list[str]:
    """The columns' names, spelled as in training where they differ only in case or the like."""
    remembered = (table.options.roles or {}).get("columns") or []
    spellings = {fold(name): name for name in remembered if isinstance(name, str)}
    names = [table.name(column) for column in roles.columns]
    return [name if name in remembered else spellings.get(fold(name), name) for name in names]


def _read_labels(table: Table, roles: Roles) -> Coded | None:
    if roles.label is None:
        return None
    table.check([roles.label])
    labels = table.coded(roles.label)
    if len(labels.values):
        return labels
    roles.left_out[roles.label] = "empty"
    roles.label = None
    return None


def _read_keys(
    table: Table, roles: Roles, outside: OutsideLabels
) -> tuple[list[Coded], dict[str, Coded]]:
    """What no window or series may cross, and each row's file, series and group."""
    options = table.options
    tags = {}
    if table.files is not None:
        tags["id" if table.in_memory else "file"] = table.files
    if roles.series is not None:
        tags["id"] = read_key(table, roles.series, "series")
    if options.window is None:
        # A series is one file or one ID, whatever trials it holds.
        if options.group is None and roles.group is not None and not _names_subject(table, roles):
            roles.group = None
        roles.keys = [column for column in roles.keys if column == outside.key]
    keys = [] if table.files is None else [table.files]
    if roles.group is not None:
        tags["group"] = read_key(table, roles.group)
        keys.append(tags["group"])
    keys += [read_key(table, column) for column in roles.keys]
    if roles.series is not None:
        keys.append(tags["id"])

    if options.group is None and table.files is not None and not _names_subject(table, roles):
        roles.keys += [] if roles.group is None else [roles.group]
        roles.group = None
    if roles.group is None and options.group is not False:
        key = None if outside.key is None else table.coded(outside.key)
        group = _outside_groups(table, roles, outside) or tags.pop("id", None) or table.files or key
        if group is not None:
            tags["group"] = group
    return keys, tags


def _names_subject(table: Table, roles: Roles) -> bool:
    """Whether the group that was found can span several files or series."""
    if roles.group is None:
        return False
    return id_rank(table.header.hint(roles.group)) < 3


def _outside_groups(table: Table, roles: Roles, outside: OutsideLabels) -> Coded | None:
    """Where a column gives the labels, the folders may well be the subjects."""
    if outside.groups is None and roles.label is not None:
        return outside.folder_groups(table.coded(roles.label))
    return outside.groups


def _group_source(table: Table, roles: Roles, outside: OutsideLabels) -> str:
    if _outside_groups(table, roles, outside) is not None:
        return outside.groups_from or "the folders"
    if roles.series is not None:
        return table.name(roles.series)
    if table.files is not None:
        return "the frames" if table.in_memory else "the files"
    return table.name(roles.keys[0])


def _take_readings(table: Table, roles: Roles) -> np.ndarray:
    names = [table.name(column) for column in roles.columns]
    if len(set(names)) < len(names):
        problem = f"several columns are named {max(names, key=names.count)!r}."
        raise table.fault(None, problem, " Rename them, or pick with ", Option("columns"), ".")
    values = table.take_channels(roles.columns)
    has_values = np.array([not np.isnan(np.fmin.reduce(column)) for column in values.T])
    if has_values.all():
        return values
    if table.options.columns or not has_values.any():
        raise table.fault(None, f"column {names[has_values.argmin()]!r} has no values.")
    for column, kept in zip(list(roles.columns), has_values, strict=True):
        if not kept:
            roles.columns.remove(column)
            roles.left_out[column] = "empty"
    return values[:, has_values]
