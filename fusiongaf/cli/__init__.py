"""The `fusiongaf` command: argument parsing and printing. `fusiongaf.runs` does the work.

Each subcommand imports what it needs only when it runs, so that `--help` is quick.
"""

import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from fusiongaf.cli.command import ModelCommand, SearchCommand, SectionedCommand, TrainCommand
from fusiongaf.cli.compare import compare
from fusiongaf.cli.demo import demo
from fusiongaf.cli.export import export
from fusiongaf.cli.image import image
from fusiongaf.cli.info import info
from fusiongaf.cli.predict import predict
from fusiongaf.cli.printing import note, render
from fusiongaf.cli.rqa import rqa
from fusiongaf.cli.search import search
from fusiongaf.cli.train import train

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=SectionedCommand)(demo)
app.command(cls=SectionedCommand)(info)
app.command(cls=SectionedCommand)(image)
app.command(cls=TrainCommand)(train)
app.command(cls=ModelCommand)(compare)
app.command(cls=SearchCommand)(search)
app.command(cls=SectionedCommand)(predict)
app.command(cls=SectionedCommand)(export)
app.command(cls=SectionedCommand)(rqa)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        typer.echo(f"fusiongaf {metadata.version('fusiongaf')}")
        raise typer.Exit


@app.callback()
def _top_level(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Show the version and exit.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Learn from time series as images."""


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    note(message)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command. Warnings become notes, and an error in the input becomes one line."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(arguments, prog_name="fusiongaf")
    except (ValueError, OSError, FloatingPointError) as error:
        typer.echo(f"error: {render(error)}", err=True)
        sys.exit(1)
    except MemoryError as error:
        typer.echo(f"error: there is not enough memory. {error}".strip(), err=True)
        sys.exit(1)
