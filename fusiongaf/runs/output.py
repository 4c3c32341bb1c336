"""The one CSV table that a command writes, to standard output or to a file."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TextIO

from fusiongaf.options.messages import Message, Option
from fusiongaf.runs.locking import only_writer
from fusiongaf.runs.source import Source
from fusiongaf.storage import replacing

# CSV under one of these names would mislead the programs that open it.
_OTHER_FORMATS = (".parquet", ".xlsx", ".xls", ".tsv", ".json", ".npy", ".npz")
_NAME_ANOTHER = Message("Name another ", Option("out"))

OpenOutput = Callable[[], AbstractContextManager[TextIO]]


@contextmanager
def csv_output(
    out: Path | None, source: Source, overwrite: bool, what: str, other_inputs: Sequence[Path] = ()
) -> Iterator[OpenOutput]:
    """Check and lock `out` before the work begins, and yield the function that opens it.

    None is standard output. A file appears only when it is whole. `what` names its content.
    """
    if out is None:
        yield lambda: nullcontext(sys.stdout)
        return
    out = out.expanduser()
    _refuse_inputs(out, [*other_inputs, *source.paths])
    if out.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(
            Message(f"{what} are written as CSV. ", _NAME_ANOTHER, ", ending in .csv.")
        )
    if out.exists() and not out.is_file():
        raise FileExistsError(Message(f"{out} is not a plain file. ", _NAME_ANOTHER, "."))
    with only_writer(out):
        if out.exists() and out.stat().st_size > 0 and not overwrite:
            advice = Message(_NAME_ANOTHER, ", or pass ", Option("overwrite", True))
            raise FileExistsError(Message(f"{out} already exists. ", advice, "."))
        yield partial(_open_file, out)


def refuse_same_file(out: Path, input_file: Path) -> None:
    if out.exists() and input_file.exists() and out.samefile(input_file):
        raise FileExistsError(Message(f"{out} is an input. ", _NAME_ANOTHER, "."))


def _refuse_inputs(out: Path, inputs: Sequence[Path]) -> None:
    for path in (path.expanduser() for path in inputs):
        refuse_same_file(out, path)
        if path.is_dir() and out.resolve().is_relative_to(path.resolve()):
            problem = f"{out} lies in the data's folder, where it would be read as a recording. "
            raise ValueError(Message(problem, _NAME_ANOTHER, "."))


@contextmanager
def _open_file(out: Path) -> Iterator[TextIO]:
    with replacing(out) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        yield file
