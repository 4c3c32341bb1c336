"""A source of data, with the options that the user gave for reading it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fusiongaf.data import Dataset, load

Note = Callable[[str], None]
"""Takes a message for the user."""


@dataclass(frozen=True)
class Source:
    """DATA, and those of `load`'s options that were given."""

    data: str
    options: dict[str, Any]

    def load(self, note: Note) -> Dataset:
        """Read the data, and pass on each of the reader's notes once."""
        dataset = load(self.data, **self.options)
        notes = [text for split in dataset.splits.values() for text in split.notes]
        for text in dict.fromkeys(notes):
            note(text)
        return dataset
