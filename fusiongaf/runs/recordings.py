"""Read DATA for a command that needs no windows, and so can take a whole recording as a series."""

from dataclasses import replace
from typing import Any

import numpy as np

from fusiongaf.data import Dataset, Split
from fusiongaf.data.loading import load_with
from fusiongaf.data.options import Options
from fusiongaf.options.messages import Message, Option, as_message
from fusiongaf.runs.source import Note, Source, report_reading

# A table of at least so many rows and at most so many columns has its time down the rows.
_FEWEST_STEPS = 20
_MOST_SENSORS = 7


def load_recordings(source: Source, whole: bool, note: Note) -> Dataset:
    """`Source.load`, except that a log with no window gives whole series.

    With `whole`, each row is a time step, whatever the table looks like.
    """
    options = Options(**source.options)
    if options.is_log:
        if whole and options.window is not None:
            parts = (Option("whole", True), " and ", Option("window"), " contradict each other.")
            raise ValueError(Message(*parts))
        return source.load(note)

    if whole:
        dataset = load_with(source.location, replace(options, layout="log"))
    else:
        dataset = _load_any_layout(source.location, options, note)
    if dataset.test is None:
        dataset = replace(dataset, train=_rows_as_steps(dataset.train, whole, note))
    report_reading(list(dataset.splits.values()), note)
    return dataset


def _load_any_layout(location: Any, options: Options, note: Note) -> Dataset:
    # The reader takes picked columns as a series' steps, unasked, so it first looks without them.
    plain = replace(options, columns=None, rate=None)
    try:
        dataset = load_with(location, plain)
    except ValueError as error:
        refusal = as_message(error)
        if refusal.kind == "needs-window":
            # It names the column of IDs, if the log holds several recordings.
            offered = {option.name: option.value for option in refusal.options}
            return _load_log(location, replace(options, series=offered.get("series")), note)
        if plain == options:
            raise
    if plain != options:
        dataset = load_with(location, options)

    split = dataset.train
    if split.roles.get("layout") != "wide":
        return dataset
    if options.columns and _is_tall(split):
        return _load_log(location, options, note)
    if split.y is None and len(split) > split.shape[2]:
        reading = f"each row is read as a series of {split.shape[2]} samples. "
        note(Message(reading, "If each row is a time step, pass ", Option("whole", True), "."))
    return dataset


def _load_log(location: Any, options: Options, note: Note) -> Dataset:
    extent = "the whole recording"
    if options.series is not None:
        extent = f"each value of column {options.series}"
    advice = Message("To cut windows, pass ", Option("window"), ".")
    note(Message(f"each row is read as a time step, and {extent} as one series. ", advice))
    return load_with(location, replace(options, layout="log"))


def _is_tall(split: Split) -> bool:
    n_rows, n_channels, n_columns = split.shape
    return n_rows >= _FEWEST_STEPS and n_channels == 1 and n_columns <= _MOST_SENSORS


def _rows_as_steps(split: Split, whole: bool, note: Note) -> Split:
    """A bare array (steps, d) as one series. The reader takes it for `steps` series of d."""
    n_rows, n_channels, n_columns = split.shape
    is_bare = split.origin is None and split.y is None and n_channels == 1 and n_rows > 1
    if not (is_bare and (whole or _is_tall(split))):
        return split
    note(
        f"the array of shape {(n_rows, n_columns)} is read as one series, with time down its rows."
    )
    return Split(np.ascontiguousarray(split.X.transpose(1, 2, 0)), notes=split.notes)
