"""The `fusiongaf` command. Each subcommand imports what it needs when it runs, so `--help` is quick."""

import sys

import typer

from fusiongaf.cli.demo import demo
from fusiongaf.cli.image import image
from fusiongaf.cli.info import info

app = typer.Typer(
    help="Classify time series as images.", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
for command in (demo, image, info):
    app.command()(command)


def main() -> None:
    try:
        app()
    except (ValueError, OSError) as error:
        sys.exit(f"error: {error}")
