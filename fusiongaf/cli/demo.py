"""`fusiongaf demo`: the whole job on generated series, with no download."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[Path, typer.Option(help="Where to save the picture.")] = Path("demo.png"),
) -> None:
    """Try everything once, on generated series.

    It makes images of the series and saves a picture of them. Then it trains a small network and
    tests it. It downloads nothing.
    """
    from fusiongaf.runs.demo import run_demo

    run_demo(out, typer.echo)
