"""The DATA argument and the options of `load`, declared once for every command."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from fusiongaf.data import Dataset

_DATA = typer.Argument(
    metavar="DATA",
    help="A file, a folder, a zip, or a name: OSULeaf, HAR, generated-patterns, ...",
    show_default=False,
)
_OPTIONS: dict[str, tuple[type, str]] = {
    "--label": (str, "The column of labels, by name or by position from 0."),
    "--no-label": (bool, "The data has no labels."),
    "--window": (int, "Each row is a time step: cut windows of this many rows."),
    "--step": (int, "Rows between the starts of windows. By default, the window's length."),
    "--group": (str, "The column of subjects or machines. No window or split crosses one."),
    "--no-group": (bool, "Take no column as the group."),
    "--columns": (str, "The columns or channels to read, with commas between them."),
    "--time": (str, "The column of times."),
    "--no-time": (bool, "Ignore times, and so gaps in them."),
    "--max-gap": (float, "The longest step in time that a window may span, in usual steps."),
    "--header/--no-header": (bool, "Whether the table has a row of column names."),
    "--skip": (int, "Lines to pass over at the top."),
    "--decimal": (str, "The decimal mark: '.' or ','."),
    "--dayfirst/--no-dayfirst": (bool, "Whether 01/02/2024 is the first of February."),
    "--sheet": (str, "The sheet of a workbook."),
    "--encoding": (str, "The encoding of text that is not UTF-8, such as cp1252."),
}
_FLAGS = {flag.split("/")[0][2:].replace("-", "_"): flag for flag in _OPTIONS}


@dataclass(frozen=True)
class Source:
    """What the user typed: DATA, and those of `load`'s options that were given."""

    data: str
    options: dict[str, Any]

    def load(self, **defaults: Any) -> "Dataset":
        """Read it. `defaults` fill in the options that the user left out."""
        from fusiongaf.data import load

        try:
            return load(self.data, **defaults | self.options)
        except ValueError as error:
            raise ValueError(as_flags(str(error))) from error


def as_flags(message: str) -> str:
    """Respell the options in a message for the command line: `label=False` as `--no-label`."""

    def respell(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), match[2] or ""
        return f"--no-{name}" if value == "False" else f"--{name}" if value in ("True", "") else f"--{name} {value}"

    return re.sub(rf"(?<![\w/\\])({'|'.join(_FLAGS)})=(True|False|'[^']*'|-?\d+)?(?![\w/\\])", respell, message)


def with_source(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `source` parameter with DATA and the options for reading it.

    `source: Source` makes DATA required, and `source: Source | None = None` makes it optional.
    """
    parameters = []
    for parameter in inspect.signature(command, eval_str=True).parameters.values():
        if parameter.name == "source":
            parameter = parameter.replace(name="data", annotation=Annotated[str, _DATA])
        parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
    for name, flag in _FLAGS.items():
        kind, purpose = _OPTIONS[flag]
        annotation = Annotated[kind | None, typer.Option(flag, help=purpose, rich_help_panel="Reading DATA")]  # type: ignore[valid-type]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))

    @functools.wraps(command)
    def run(data: str | None, **arguments: Any) -> None:
        options = {name: value for name in _FLAGS if (value := arguments.pop(name)) is not None}
        if data is None and options:
            raise typer.BadParameter(f"{_FLAGS[next(iter(options))]} needs DATA to read.")
        for name in ("label", "group", "time"):
            if options.pop(f"no_{name}", False):
                if name in options:
                    raise typer.BadParameter(f"--{name} and --no-{name} contradict each other.")
                options[name] = False
        if "columns" in options:
            options["columns"] = [column.strip() for column in options["columns"].split(",")]
        command(source=None if data is None else Source(data, options), **arguments)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
