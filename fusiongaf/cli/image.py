"""`fusiongaf image`: series to PNG files, or to one .npy file."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fusiongaf.cli.flags import with_flags
from fusiongaf.cli.options import DEVICE_FLAG, Data, imaging_flag, with_reading_flags
from fusiongaf.cli.printing import note
from fusiongaf.options.imaging import DATA_RANGE, OPTIONS

_IMAGING_FLAGS = [
    *(imaging_flag(name, spec, show_default=True) for name, spec in OPTIONS.items()),
    imaging_flag("data_range", DATA_RANGE),
    DEVICE_FLAG,
]


@with_flags("imaging", {"Imaging": _IMAGING_FLAGS})
@with_reading_flags
def image(
    data: Data,
    out: Annotated[
        Path, typer.Option(help="A new folder for PNG files, or a new file that ends in .npy.")
    ],
    reading: dict[str, Any],
    imaging: dict[str, Any],
) -> None:
    """Turn DATA into PNG files, or into one .npy array.

    PNG files go into a folder for each class. An index in CSV lists the images.
    """
    from fusiongaf.runs.image import run_export
    from fusiongaf.runs.source import Source

    result = run_export(Source(data, reading), out, imaging, note)
    if result.n_interpolated:
        note(f"interpolated {result.n_interpolated} missing values.")
    typer.echo(
        f"Wrote the images of {result.n_series} series to {out}, listed in {result.index_path}."
    )
