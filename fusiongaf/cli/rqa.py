"""`fusiongaf rqa`: recurrence measures as CSV."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from fusiongaf.cli.flags import Flag, with_flags
from fusiongaf.cli.options import DEVICE_FLAG, Data, imaging_flag, with_reading_flags
from fusiongaf.cli.predict import Out, Overwrite
from fusiongaf.cli.printing import note
from fusiongaf.options.imaging import OPTIONS


def _parse_count(text: str) -> int | str:
    """A whole number, or else the text as it is, which is still to be checked."""
    try:
        return int(text)
    except ValueError:
        return text


def _embedding_flag(name: str, method: str) -> Flag:
    help = f"{OPTIONS[name].help} auto takes {method}. By default, 1, or auto if the other one is."
    return Flag(name, str, help, parse=_parse_count, metavar="<int|auto>")


_PLOT_FLAGS = [
    _embedding_flag("dimension", "the first with no false nearest neighbours"),
    _embedding_flag("time_delay", "the first minimum of the mutual information"),
    imaging_flag("norm", OPTIONS["norm"], show_default=True),
    replace(
        imaging_flag("threshold", OPTIONS["threshold"]),
        help="The largest distance that counts as a recurrence: a number in the data's units, "
        "point or distance. By default, point.",
    ),
    imaging_flag("percentage", OPTIONS["percentage"], show_default=True),
    Flag(
        "multivariate",
        bool,
        "Put all the channels in each state, and write one row for each series.",
        spelling="--multivariate",
    ),
]
_LINE_FLAGS = [
    Flag("theiler", int, "Leave out diagonals nearer than this to the main one. By default, 1."),
    Flag("min_diagonal", int, "The fewest points in a diagonal line. By default, 2."),
    Flag("min_vertical", int, "The fewest points in a vertical line. By default, 2."),
    DEVICE_FLAG,
]

Plot = Annotated[
    Path | None,
    typer.Option(help="Save the curves that choose the delay and the dimension, as a picture."),
]
Whole = Annotated[
    bool,
    typer.Option(
        "--whole",
        help="Read each row as a time step, and the whole recording as one series. A table that "
        "is plainly a log needs no flag.",
    ),
]
FillGaps = Annotated[
    bool,
    typer.Option(
        "--fill-gaps", help="Interpolate missing values. By default, their series get no measures."
    ),
]


@with_reading_flags
@with_flags("options", {"The recurrence plot": _PLOT_FLAGS, "Measuring": _LINE_FLAGS})
def rqa(
    data: Data,
    reading: dict[str, Any],
    options: dict[str, Any],
    out: Out = None,
    overwrite: Overwrite = False,
    plot: Plot = None,
    whole: Whole = False,
    fill_gaps: FillGaps = False,
) -> None:
    """Measure the recurrence plots of DATA.

    It writes CSV, with a row for each series or window and channel. A series that has gaps or is
    too short gets no measures, and the column `reason` says why.
    """
    from fusiongaf.runs.rqa import RqaConfig, run_rqa
    from fusiongaf.runs.source import Source

    config = RqaConfig(
        source=Source(data, reading),
        options=options,
        out=out,
        overwrite=overwrite,
        plot=plot,
        whole=whole,
        fill_gaps=fill_gaps,
    )
    run_rqa(config, note)
