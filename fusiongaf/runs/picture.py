"""The one picture that a command such as `compare` leaves."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib import pyplot
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from fusiongaf.options.messages import Message, Option
from fusiongaf.runs.locking import only_writer
from fusiongaf.storage import replacing

_FORMATS_WITH_METADATA = ("png", "pdf", "svg")


@contextmanager
def picture_file(
    out: Path, command: str, option: str = "out"
) -> Iterator[Callable[[Figure], None]]:
    """Check and lock `out` before the work begins, and yield the function that saves to it.

    The picture's metadata names the command, which later replaces only a file with that mark.
    `option` is the one that named the file.
    """
    out = out.expanduser()
    mark = f"Drawn by fusiongaf {command}"
    file_format = out.suffix.lower().removeprefix(".") or "png"
    if file_format not in FigureCanvasBase.get_supported_filetypes():
        problem = f"{out} is not the name of a picture. Name another "
        raise ValueError(Message(problem, Option(option), ", ending in .png, .pdf or .svg."))

    def check() -> None:
        if out.exists() and not (out.is_file() and mark.encode() in out.read_bytes()):
            problem = f"{out} already exists, and is not marked as a picture from {command}. "
            raise FileExistsError(
                Message(problem, "Move it, or name another ", Option(option), ".")
            )

    def save(figure: Figure) -> None:
        check()
        metadata = {"Creator": mark} if file_format in _FORMATS_WITH_METADATA else None
        with replacing(out) as partial:
            figure.savefig(partial, format=file_format, metadata=metadata)
        pyplot.close(figure)

    with only_writer(out):
        check()
        yield save
