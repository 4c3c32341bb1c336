"""`fusiongaf image`: series to PNG files, or to one .npy."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from fusiongaf.cli.job import load_with_notes, note, parse_threshold
from fusiongaf.cli.source import Source, with_source


def _imaging(purpose: str) -> Any:
    return typer.Option(help=purpose, rich_help_panel="Imaging")


@with_source
def image(
    source: Source,
    out: Annotated[Path, typer.Option(help="A new folder for PNG files, or a new file ending in .npy.")],
    size: Annotated[int, _imaging("Pixels a side.")] = 64,
    fields: Annotated[str, _imaging("Any of gasf, gadf, rp and mtf, with commas between them.")] = "gasf,gadf,rp",
    dimension: Annotated[int, _imaging("Samples in each state of the recurrence plot.")] = 3,
    time_delay: Annotated[int, _imaging("Steps between a state's samples.")] = 4,
    norm: Annotated[Literal["l1", "l2", "linf"], _imaging("The distance between states.")] = "l2",
    threshold: Annotated[str | None, _imaging("A number, point or distance. By default, distances are kept.")] = None,
    percentage: Annotated[float, _imaging("For the thresholds point and distance.")] = 10,
    resize: Annotated[Literal["bilinear", "paa"], _imaging("Resize the field, or shorten the series.")] = "bilinear",
    data_range: Annotated[tuple[float, float] | None, _imaging("Scale by LOW HIGH, not by each series' own.")] = None,
    device: Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="Where to paint.")] = "auto",
) -> None:
    """Turn DATA into images: PNG files in a folder for each class, or one .npy. An index in CSV lists them."""
    options: dict[str, Any] = {
        "fields": [name.strip() for name in fields.split(",")],
        "dimension": dimension,
        "time_delay": time_delay,
        "norm": norm,
        "threshold": parse_threshold(threshold),
        "percentage": percentage,
        "resize": resize,
        "data_range": data_range,
    }
    dataset = load_with_notes(source)

    from fusiongaf.report.export import export_images

    written = export_images(dataset, out, size, device=device, **options)
    if written.filled:
        note(f"interpolated {written.filled} missing values.")
    typer.echo(f"Wrote the images of {written.series} series to {out}, listed in {written.index}.")
