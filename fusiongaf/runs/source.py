"""A source of data, with the options that the user gave for reading it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from fusiongaf.data import Dataset, Split, describe_roles, load
from fusiongaf.messages import as_message

Note = Callable[[str], None]
"""Takes a message for the user."""


@dataclass(frozen=True)
class Source:
    """DATA, which is one name or any number of paths, and the options of `load` that were given."""

    data: list[str]
    options: dict[str, Any]

    @property
    def location(self) -> str | list[str]:
        """DATA as `load` takes it."""
        return self.data[0] if len(self.data) == 1 else self.data

    def load(self, note: Note) -> Dataset:
        """Read the data, and say what was understood."""
        dataset = load(self.location, **self.options)
        report_reading(list(dataset.splits.values()), note)
        return dataset


def report_reading(splits: Sequence[Split], note: Note) -> None:
    """Name the channels, label, groups and time in use, then give each other note once."""
    for role, text in describe_roles(splits[0]).items():
        note(f"{role}: {text}")
    notes = [text for split in splits for text in split.notes]
    for text in dict.fromkeys(notes):
        if as_message(text).kind != "role":
            note(text)
