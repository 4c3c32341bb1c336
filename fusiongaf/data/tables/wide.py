"""A table with a row for each series, or for each channel of each series, to a Split."""

from dataclasses import replace

import numpy as np

from fusiongaf.data.dataset import Split
from fusiongaf.data.errors import unusable
from fusiongaf.data.gaps import lengths_of
from fusiongaf.data.missing import without_codes
from fusiongaf.data.origin import Origin, compose, invert
from fusiongaf.data.tables.labels import OutsideLabels
from fusiongaf.data.tables.roles import (
    Roles,
    describe_columns,
    determines,
    read_key,
    read_targets,
    remember,
)
from fusiongaf.data.tables.steps import arrange_steps
from fusiongaf.data.tables.table import Table
from fusiongaf.data.tables.wide_roles import LabelFirst, WideJudge, number_series
from fusiongaf.options.messages import Option


def read_wide(table: Table, roles: Roles, outside: OutsideLabels, label_first: LabelFirst) -> Split:
    options = table.options
    if options.rate is not None:
        problem = " needs a row for each time step, and here each row is a series."
        raise unusable(table.header.place, Option("rate"), problem)
    judge = WideJudge(table, roles, outside.labels, label_first)
    judge.judge()
    channels = _arrange_columns(table, roles)
    X = table.take_rows(roles.columns).reshape(len(table), len(channels) or 1, -1)
    lengths = lengths_of(X)
    if not lengths.all():
        raise table.fault(int(lengths.argmin()), "this row has no values.")
    X = np.ascontiguousarray(X[:, :, : lengths.max()])
    y = _read_labels(table, roles, outside)
    groups = outside.groups or (table.files if options.group is None else None)
    if roles.group is not None:
        groups = read_key(table, roles.group)

    series = None
    firsts: slice | np.ndarray = slice(None)
    if roles.channel is not None:
        series = number_series(table, roles.channel, judge.series_keys(roles.channel))
        if series is None or (y is not None and not determines(series, y)):
            raise table.fault(
                None,
                f"expected a row for each {table.name(roles.channel)} of each series, all with "
                "one label. If each row is a series of its own, pass ",
                Option("channel", False),
                ".",
            )
        firsts = np.unique(series, return_index=True)[1]
        X, channels = _stack_channels(table, roles.channel, X, channels, series)

    origin = replace(
        Origin.one_row_each(len(X)),
        height=table.height,
        positions=compose(invert(table.rows, table.height), series),
        facts={} if table.files is None else {"file": table.files.at(firsts)},
    )
    remembered = remember(table, roles)
    if table.header.written is None and lengths.min() < lengths.max():
        del remembered["width"]  # The width of rows of unequal length tells nothing of the label.
    split = Split(
        X,
        None if y is None else y[firsts],
        None if groups is None else groups.at(firsts),
        channels,
        notes=(*table.notes, *describe_columns(table, roles)),
        roles=remembered,
        origin=origin,
    )
    return without_codes(split, options.missing)[0]


def _arrange_columns(table: Table, roles: Roles) -> list[str]:
    """Order the readings by channel and step, and return the channels' names."""
    if table.header.written is None:
        return []
    names = [table.header.hint(column) for column in roles.columns]
    expected = (table.options.roles or {}).get("channels", ())
    channels, order = arrange_steps(names, one_channel=len(expected) == 1)
    if order is not None and (channels or not table.options.columns):
        roles.columns = [roles.columns[position] for position in order]
    return channels


def _read_labels(table: Table, roles: Roles, outside: OutsideLabels) -> np.ndarray | None:
    """Each row's label or target."""
    predicting = (table.options.roles or {}).get("predicting")
    if roles.target is not None:
        targets = read_targets(table, roles.target)
        missing = np.isnan(targets)
        if missing.any() and not predicting:
            problem = f"the target ({table.name(roles.target)}) is missing."
            raise table.fault(int(missing.argmax()), problem)
        return None if missing.any() else targets
    if roles.label is None:
        return outside.labels.at(slice(None)) if outside.labels else outside.targets
    labels = table.coded(roles.label)
    if not len(labels.values) or (predicting and labels.first_missing() is not None):
        roles.left_out[roles.label] = "not filled in" if len(labels.values) else "empty"
        roles.label = None
        return None
    return read_key(table, roles.label, "label").at(slice(None))


def _stack_channels(
    table: Table, column: int, rows: np.ndarray, inner_names: list[str], series: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Gather each series' rows as its channels, in the order in which the table first has them."""
    coded = read_key(table, column, "channel")
    appearance = np.unique(coded.codes, return_index=True)[1].argsort()
    X = np.empty((series.max() + 1, len(appearance), *rows.shape[1:]))
    X[series, appearance.argsort()[coded.codes]] = rows
    names = [str(name) for name in coded.values[appearance]]
    if inner_names:
        names = [f"{name}_{inner}" for name in names for inner in inner_names]
    return X.reshape(len(X), len(names), -1), names
