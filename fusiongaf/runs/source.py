"""A source of data, with the options that the user gave for reading it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fusiongaf.data import Dataset, Split, describe_roles, load
from fusiongaf.options.messages import Message, Option, as_message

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

    @property
    def paths(self) -> list[Path]:
        """The files and folders that are read. A data set's name is not one."""
        names = list(self.data)
        if "labels" in self.options:
            names.append(self.options["labels"])
        paths = [Path(name).expanduser() for name in names]
        return [path for path in paths if path.exists()]

    def refuse_output_inside(self, out: Path, dataset: Dataset) -> None:
        """In a folder of recordings, our tables would be read as data the next time."""
        origin = dataset.train.origin
        if origin is None or "file" not in origin.facts:
            return
        for path in self.paths:
            if path.is_dir() and out.resolve().is_relative_to(path.resolve()):
                problem = f"{out} lies in the data's folder, where it would be read as data. "
                raise ValueError(Message(problem, "Name another ", Option("out"), "."))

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
