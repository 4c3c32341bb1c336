"""A run of `image`: read the data, and write its images."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from fusiongaf.options.imaging import ImagingConfig
from fusiongaf.runs.locking import only_writer
from fusiongaf.runs.source import Note, Source

if TYPE_CHECKING:
    from fusiongaf.report.export import ExportResult


def run_export(source: Source, out: Path, options: dict[str, Any], note: Note) -> "ExportResult":
    """`options` are the imaging options that were given, with `data_range` and `device`."""
    config = ImagingConfig.from_options(options)
    dataset = source.load(note)
    source.refuse_output_inside(out, dataset)

    # This loads torch, which takes seconds, so bad options and bad data are refused first.
    from fusiongaf.report.export import export_images, is_array_file

    with only_writer(out, is_folder=not is_array_file(out)):
        return export_images(
            dataset,
            out,
            config,
            data_range=options.get("data_range"),
            device=options.get("device", "auto"),
        )
