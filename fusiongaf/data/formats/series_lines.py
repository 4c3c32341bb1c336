"""What .ts and relational .arff share: a line for each series, with its channels as lists."""

from collections.abc import Callable, Collection, Iterable
from itertools import chain

import numpy as np
import polars as pl

from fusiongaf.data import text
from fusiongaf.data.cells import INFINITE, to_labels, to_numbers, why_unreadable
from fusiongaf.data.dataset import Split
from fusiongaf.data.errors import fault
from fusiongaf.data.gaps import join_padded, lengths_of
from fusiongaf.data.options import File


def read_series_lines(
    file: File,
    lines: Iterable[tuple[int, str]],
    parse: Callable[[str], tuple[list[str], str | None]],
    *,
    classes: Collection[str] = (),
    channels: int | None = None,
    length: int | None = None,
) -> Split:
    """`parse` turns a line into its channels and its label. The keywords come from the header."""
    line_numbers: list[int] = []
    labels = []
    parts = []
    pending: list[list[str]] = []
    pending_bytes = 0
    for number, line in lines:
        try:
            texts, label = parse(line)
        except ValueError as error:
            raise fault(file, number, str(error)) from error
        channels = channels or len(texts)
        if len(texts) != channels:
            raise fault(file, number, f"expected {channels} channels, found {len(texts)}.")
        line_numbers.append(number)
        labels.append(label)
        pending.append(texts)
        pending_bytes += len(line)
        if pending_bytes > text.BLOCK_BYTES:
            parts.append(_to_array(file, pending, line_numbers[-len(pending) :], length))
            pending = []
            pending_bytes = 0
    if pending:
        parts.append(_to_array(file, pending, line_numbers[-len(pending) :], length))
    if not parts:
        raise fault(file, None, "there are no series after @data.")

    X = join_padded(parts)
    lengths = lengths_of(X)
    if not lengths.all():
        raise fault(file, line_numbers[lengths.argmin()], "this series has no values.")
    X = np.ascontiguousarray(X[:, :, : lengths.max()])
    return Split(X, _to_y(file, labels, line_numbers, classes))


def _to_y(
    file: File, labels: list[str | None], line_numbers: list[int], classes: Collection[str]
) -> np.ndarray | None:
    """The labels, each of which must be among the `classes` if the header declares any."""
    if labels[0] is None:
        return None
    positions: dict[str, int] = {}
    codes = np.array([positions.setdefault(label or "", len(positions)) for label in labels])
    values, missing = to_labels(list(positions))
    if missing.all():
        return None
    declared = set()
    if classes:
        declared = {str(label).casefold() for label in chain(classes, to_labels(list(classes))[0])}
    for code, (spelling, value) in enumerate(zip(positions, values, strict=True)):
        if missing[code]:
            problem = "the label is missing."
        elif declared and not declared & {spelling.casefold(), str(value).casefold()}:
            problem = f"the label {spelling[:40]!r} is not among those in the header."
        else:
            continue
        raise fault(file, line_numbers[(codes == code).argmax()], problem)
    return values[codes]


def _to_array(
    file: File, series: list[list[str]], line_numbers: list[int], length: int | None
) -> np.ndarray:
    """Series, each a list of channels as text, to (N, d, n)."""
    width = len(series[0])
    lists = pl.Series(list(chain.from_iterable(series))).str.split(",")
    counts = lists.list.len().to_numpy().astype(np.int64)
    if length and (counts != length).any():
        channel = (counts != length).argmax()
        problem = f"the header promises {length} values, found {counts[channel]}."
        raise fault(file, line_numbers[channel // width], problem)

    cells = lists.explode()
    values, unreadable = to_numbers(cells, ".")
    faulty = unreadable if len(unreadable) else np.flatnonzero(np.isinf(values))
    if len(faulty):
        index = int(faulty[0])
        channel = np.searchsorted(counts.cumsum(), index, "right")
        problem = why_unreadable(cells[index], ".") if len(unreadable) else INFINITE
        raise fault(file, line_numbers[channel // width], problem)
    return _pad_rows(values, counts).reshape(len(series), width, -1)


def _pad_rows(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Cut values into rows of the given counts, each padded with NaN to the longest."""
    if counts.min() == counts.max():
        return values.reshape(len(counts), -1)
    rows = np.full((len(counts), counts.max()), np.nan)
    rows[np.arange(counts.max()) < counts[:, None]] = values
    return rows
