"""A run of `rqa`: read the data, choose its embedding, and write its measures."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fusiongaf.data import Dataset
from fusiongaf.options.checks import must_be
from fusiongaf.options.imaging import ImagingConfig
from fusiongaf.options.messages import Message, Option
from fusiongaf.runs.output import OpenOutput, csv_output, refuse_same_file
from fusiongaf.runs.recordings import load_recordings
from fusiongaf.runs.source import Note, Source

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fusiongaf.report.measures import MeasureCounts

SavePlot = Callable[["Figure"], None]

_EMBEDDING_OPTIONS = ("time_delay", "dimension")


@dataclass(frozen=True)
class RqaConfig:
    """What the user asked of `rqa`.

    Attributes:
        source: The data.
        options: Those of `fusiongaf.rqa` that were given, and `device`. The delay and the
            dimension may be "auto".
        out: The CSV file. None is standard output.
        overwrite: Whether `out` may be replaced.
        plot: The file for a picture of the embedding's curves.
        whole: Whether each row of a table is a time step of one series.
        fill_gaps: Whether series with missing values are interpolated, and so measured.
    """

    source: Source
    options: dict[str, Any]
    out: Path | None = None
    overwrite: bool = False
    plot: Path | None = None
    whole: bool = False
    fill_gaps: bool = False

    def __post_init__(self) -> None:
        for name in _EMBEDDING_OPTIONS:
            value = self.options.get(name)
            if isinstance(value, str) and value != "auto":
                raise ValueError(must_be(name, "a whole number or auto", value))
        ImagingConfig.from_options(self.fixed_options)
        if self.plot and self.out and self.plot.resolve() == self.out.resolve():
            raise ValueError(Message(Option("plot"), " and ", Option("out"), " name one file."))

    @property
    def fixed_options(self) -> dict[str, Any]:
        """The options of `fusiongaf.rqa` that are not to be estimated."""
        estimated = [name for name in _EMBEDDING_OPTIONS if self.options.get(name) == "auto"]
        left_out = ("device", *estimated)
        return {name: value for name, value in self.options.items() if name not in left_out}

    def embedding_option(self, name: str) -> int | None:
        """The delay or the dimension, or None if it is to be estimated.

        Either is of little use without the other, so one that is left out follows an "auto".
        """
        has_auto = any(self.options.get(other) == "auto" for other in _EMBEDDING_OPTIONS)
        return self.fixed_options.get(name, None if has_auto else 1)


def run_rqa(config: RqaConfig, note: Note) -> None:
    """Measure the data, and write the measures as CSV."""
    with (
        csv_output(config.out, config.source, config.overwrite, "the measures") as open_output,
        _plot_file(config.plot) as save_plot,
    ):
        dataset = load_recordings(config.source, config.whole, note)
        if config.out is not None:
            _refuse_files_read(config.out.expanduser(), dataset)
        counts = _measure(dataset, config, open_output, save_plot, note)
    _report(counts, config, note)


def _plot_file(path: Path | None) -> AbstractContextManager[SavePlot | None]:
    if path is None:
        return nullcontext()
    from fusiongaf.runs.picture import picture_file

    return picture_file(path, "rqa", option="plot")


def _refuse_files_read(out: Path, dataset: Dataset) -> None:
    """A training file brings its test file with it, though DATA does not name that one."""
    for split in dataset.splits.values():
        for path in map(Path, split.origin.files if split.origin else ()):
            refuse_same_file(out, path)


def _measure(
    dataset: Dataset,
    config: RqaConfig,
    open_output: OpenOutput,
    save_plot: SavePlot | None,
    note: Note,
) -> "MeasureCounts":
    # These load torch, which takes seconds, so bad options and bad data are refused first.
    from fusiongaf.report.measures import MeasureWriter
    from fusiongaf.runs.embedding import EmbeddingChooser
    from fusiongaf.training.devices import find_device

    device = find_device(config.options.get("device", "auto"))
    writer = MeasureWriter(dataset, config.fixed_options, device, fill_gaps=config.fill_gaps)
    chooser = EmbeddingChooser(dataset.train, device, note)
    embeddings = chooser.choose(
        time_delay=config.embedding_option("time_delay"),
        dimension=config.embedding_option("dimension"),
        multivariate=writer.multivariate,
    )
    if save_plot is not None:
        save_plot(chooser.plot())
        note(f"saved the curves to {config.plot}.")
    with open_output() as file:
        return writer.write(file, embeddings)


def _report(counts: "MeasureCounts", config: RqaConfig, note: Note) -> None:
    of_all = f"of {counts.rows} rows"
    if counts.filled:
        note(f"{counts.filled} {of_all} measure interpolated values. `n_missing` counts them.")
    if counts.with_gaps:
        problem = f"{counts.with_gaps} {of_all} have no measures, since values are missing."
        advice = Message(" To interpolate those, pass ", Option("fill_gaps", True), ".")
        note(Message(problem, "" if config.fill_gaps else advice))
    if counts.too_short:
        note(f"{counts.too_short} {of_all} have no measures, since their series are too short.")
    if config.out is not None:
        note(f"wrote the measures to {config.out}.")
