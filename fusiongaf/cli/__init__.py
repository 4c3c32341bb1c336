"""The `fusiongaf` command. Each subcommand imports what it needs when it runs, so `--help` is quick."""

import sys
import warnings

import typer

from fusiongaf.cli.demo import demo
from fusiongaf.cli.image import image
from fusiongaf.cli.info import info
from fusiongaf.cli.job import as_network_flags, note
from fusiongaf.cli.predict import predict
from fusiongaf.cli.search import search
from fusiongaf.cli.train import train

app = typer.Typer(
    help="Classify time series as images.", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
for command in (demo, image, train, search, predict, info):
    app.command()(command)


def main() -> None:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *where, **more: note(message)
            app()
    except (ValueError, OSError, FloatingPointError) as error:
        sys.exit(f"error: {as_network_flags(str(error))}")
