"""What .ts and relational .arff share: a line for each series, with its channels as lists of numbers."""

from collections.abc import Callable, Collection, Iterable
from itertools import chain

import numpy as np
import polars as pl

from fusiongaf.data.cells import pad_rows, to_labels, to_numbers
from fusiongaf.data.dataset import Split
from fusiongaf.data.gaps import join_padded, lengths_of
from fusiongaf.data.options import File, fault
from fusiongaf.data.text import BLOCK_BYTES


def read_cases(
    file: File,
    lines: Iterable[tuple[int, str]],
    parse: Callable[[str], tuple[list[str], str | None]],
    *,
    classes: Collection[str] = (),
    channels: int | None = None,
    length: int | None = None,
) -> Split:
    """`parse` turns a line into its channels and its label. The keywords are what the header declared."""
    numbers: list[int] = []
    labels, parts, pending, size = [], [], [], 0
    for number, line in lines:
        try:
            texts, label = parse(line)
        except ValueError as error:
            raise fault(file, number, str(error)) from error
        channels = channels or len(texts)
        if len(texts) != channels:
            raise fault(file, number, f"expected {channels} channels, found {len(texts)}.")
        numbers.append(number)
        labels.append(label)
        pending.append(texts)
        size += len(line)
        if size > BLOCK_BYTES:
            parts.append(_to_array(file, pending, numbers[-len(pending) :], length))
            pending, size = [], 0
    if pending:
        parts.append(_to_array(file, pending, numbers[-len(pending) :], length))
    if not parts:
        raise fault(file, None, "there are no series after @data.")

    X = join_padded(parts)
    if not (lengths := lengths_of(X)).all():
        raise fault(file, numbers[lengths.argmin()], "this series has no values.")
    X = np.ascontiguousarray(X[:, :, : lengths.max()])
    if labels[0] is None:
        return Split(X)
    positions: dict[str, int] = {}
    codes = np.array([positions.setdefault(label or "", len(positions)) for label in labels])
    values, missing = to_labels(list(positions))
    if missing.all():
        return Split(X)
    declared = {str(label).casefold() for label in chain(classes, to_labels(list(classes))[0] if classes else ())}
    for code, (spelling, value) in enumerate(zip(positions, values, strict=True)):
        if missing[code] or (declared and not declared & {spelling.casefold(), str(value).casefold()}):
            problem = "is missing" if missing[code] else f"{spelling[:40]!r} is not among those in the header"
            raise fault(file, numbers[(codes == code).argmax()], f"the label {problem}.")
    return Split(X, values[codes])


def _to_array(file: File, cases: list[list[str]], numbers: list[int], length: int | None) -> np.ndarray:
    width = len(cases[0])
    lists = pl.Series(list(chain.from_iterable(cases))).str.split(",")
    counts = lists.list.len().to_numpy().astype(np.int64)
    if length and (wrong := counts != length).any():
        channel = wrong.argmax()
        raise fault(file, numbers[channel // width], f"the header promises {length} values, found {counts[channel]}.")

    def fault_at(index: int, message: str) -> ValueError:
        return fault(file, numbers[np.searchsorted(counts.cumsum(), index, "right") // width], message)

    values = to_numbers(lists.explode(), ".", fault_at)
    return pad_rows(values, counts).reshape(len(cases), width, -1)
