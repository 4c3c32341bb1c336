"""What every kind of table offers to the reader."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a table, with the line of each."""

    values: np.ndarray
    texts: dict[int, pl.Series]
    lines: np.ndarray


class Table(Protocol):
    names: list[str] | None
    """The header, if there is one."""
    sample: list[tuple[str, ...]]
    """For each column, its first cells."""
    notes: list[str]

    def blocks(self, numbers: Sequence[int], texts: Sequence[int], *, ragged: bool) -> Iterator[Block]:
        """Read the columns `numbers` as floats and `texts` as they stand. `ragged` rows may differ in length."""

    def fault(self, line: int | None, message: str) -> ValueError:
        """An error that says where the table is wrong."""


def name_of(table: Table, column: int) -> str:
    """A column's name in the header, or one made of its position."""
    return table.names[column] if table.names and table.names[column] else f"column_{column}"
