"""`fusiongaf info`: the back ends in use, or what was read from DATA."""

from collections.abc import Iterable

import typer

from fusiongaf.cli.source import Source, as_flags, with_source


@with_source
def info(source: Source | None = None) -> None:
    """Show what is read from DATA or, without DATA, which back ends are in use."""
    if source is None:
        from fusiongaf.imaging.backends import describe

        _show(describe().items())
        return
    from fusiongaf.data import summarize

    dataset = source.load()
    for part, split in dataset.splits.items():
        typer.echo(dataset.name if dataset.test is None else f"{dataset.name}, {part}")
        _show([*summarize(split).items(), *(("note", as_flags(note)) for note in split.notes)], indent="  ")


def _show(facts: Iterable[tuple[str, str]], indent: str = "") -> None:
    facts = list(facts)
    width = max(len(name) for name, _ in facts)
    for name, fact in facts:
        typer.echo(f"{indent}{name:<{width}}  {fact}")
