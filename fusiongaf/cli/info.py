"""`fusiongaf info`: the back ends in use, or what was read from DATA."""

from typing import Annotated, Any

import typer

from fusiongaf.cli.flags import flag_name
from fusiongaf.cli.options import DATA_ARGUMENT, with_reading_flags
from fusiongaf.cli.printing import print_facts


@with_reading_flags
def info(reading: dict[str, Any], data: Annotated[list[str] | None, DATA_ARGUMENT] = None) -> None:
    """Show what is read from DATA, or check this machine.

    Without DATA, it names the back end of each device, and tests it on one small image.
    """
    if data:
        _print_data(data, reading)
    elif reading:
        raise typer.BadParameter(f"{flag_name(next(iter(reading)))} needs DATA to read.")
    else:
        _print_backends()


def _print_backends() -> None:
    from fusiongaf.imaging.backends import describe

    print_facts(list(describe().items()))


def _print_data(data: list[str], reading: dict[str, Any]) -> None:
    from fusiongaf.data import load, summarize
    from fusiongaf.runs.source import Source

    dataset = load(Source(data, reading).location, **reading)
    for split_name, split in dataset.splits.items():
        typer.echo(dataset.name if dataset.test is None else f"{dataset.name}, {split_name}")
        facts = list(summarize(split).items())
        facts += [("note", text) for text in split.notes]
        print_facts(facts, indent="  ")
