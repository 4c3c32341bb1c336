"""A run of `predict`: read new data as a model's training data was read, and label it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from fusiongaf.data import Split, source_rows
from fusiongaf.estimators.inputs import load_for_model
from fusiongaf.estimators.saving import load_model
from fusiongaf.estimators.unfamiliar import DataCheck, skip_data_check
from fusiongaf.options.messages import Message, Option
from fusiongaf.report.predictions import most_probable, write_labelled_rows, write_predictions
from fusiongaf.runs.folder import MODEL_FILE
from fusiongaf.runs.locking import only_writer
from fusiongaf.runs.source import Note, Source, report_reading
from fusiongaf.storage import replacing

# CSV under one of these names would mislead the programs that open it.
_OTHER_FORMATS = (".parquet", ".xlsx", ".xls", ".tsv", ".json", ".npy", ".npz")


@dataclass(frozen=True)
class PredictConfig:
    """What the user asked of `predict`.

    Attributes:
        model: A model file, or a run's folder.
        source: The data.
        split: The split to label, if the data has both.
        per_row: Whether to write the source's own rows, in place of a line for each series.
        out: The CSV file. None is standard output.
        overwrite: Whether `out` may be replaced.
        force: Whether series that are unlike the training data get a label too.
    """

    model: Path
    source: Source
    split: str = "test"
    per_row: bool = False
    out: Path | None = None
    overwrite: bool = False
    force: bool = False

    @property
    def model_file(self) -> Path:
        return self.model / MODEL_FILE if self.model.is_dir() else self.model


def run_prediction(config: PredictConfig, note: Note) -> None:
    """Label the data, and write the labels as CSV."""
    if config.out is None:
        _label(config, note)
        return
    out = config.out.expanduser()
    _check_output(out, config)
    with only_writer(out):
        _check_replacing(out, config.overwrite)
        _label(config, note)


def _label(config: PredictConfig, note: Note) -> None:
    source = config.source
    model: Any = load_model(config.model_file)
    dataset = load_for_model(model, source.location, **source.options)
    series = dataset.splits.get(config.split, dataset.train)
    if dataset.test is not None:
        note(f"labelling the {config.split} split.")
    report_reading([series], note)
    check = model.check_data(series)
    _check_length(series, model.lengths_, note)
    # A source that has no rows is refused here, before the slow part.
    rows = source_rows(source.location, series) if config.per_row else None

    _report_unfamiliar(check, config.force, note)
    gets_label = ~check.unfamiliar | config.force
    probabilities = _predict(model, series, gets_label)
    labels = most_probable(model.classes_, probabilities)
    with _open_output(config.out) as file:
        if rows is None:
            positions = np.arange(len(series))
            write_predictions(
                file, series, positions, model.classes_, probabilities, reasons=check.reasons
            )
        else:
            write_labelled_rows(file, rows, series, labels, check.reasons)
    if series.y is not None and gets_label.any():
        matches = (labels == series.y.astype(object))[gets_label]
        note(f"{matches.sum()} of {len(matches)} labels match the data's own.")
    if config.out is not None:
        note(f"wrote the labels to {config.out}.")


def _predict(model: Any, series: Split, gets_label: np.ndarray) -> np.ndarray:
    """The probabilities, with a row of NaN for each series that gets no label."""
    probabilities = np.full((len(series), len(model.classes_)), np.nan)
    if gets_label.any():
        chosen = series if gets_label.all() else series[gets_label]
        with skip_data_check():
            probabilities[gets_label] = model.predict_proba(chosen)
    return probabilities


def _report_unfamiliar(check: DataCheck, force: bool, note: Note) -> None:
    if not check.unfamiliar.any():
        return
    if force:
        note(f"{check.message} Their labels cannot be trusted.")
    else:
        advice = " They get no label. To label them anyway, pass "
        note(Message(check.message, advice, Option("force", True), "."))


def _check_output(out: Path, config: PredictConfig) -> None:
    another = Message("Name another ", Option("out"))
    inputs: list[str | Path] = [config.model_file, *config.source.data]
    if "labels" in config.source.options:
        inputs.append(config.source.options["labels"])
    for path in (Path(name).expanduser() for name in inputs):
        if out.exists() and path.exists() and out.samefile(path):
            raise FileExistsError(Message(f"{out} is an input. ", another, "."))
        if path.is_dir() and out.resolve().is_relative_to(path.resolve()):
            problem = f"{out} lies in the data's folder, where it would be read as a recording. "
            raise ValueError(Message(problem, another, "."))
    if out.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(Message("the labels are written as CSV. ", another, ", ending in .csv."))
    if out.exists() and not out.is_file():
        raise FileExistsError(Message(f"{out} is not a plain file. ", another, "."))


def _check_replacing(out: Path, overwrite: bool) -> None:
    if out.exists() and out.stat().st_size > 0 and not overwrite:
        advice = Message("Name another ", Option("out"), ", or pass ", Option("overwrite", True))
        raise FileExistsError(Message(f"{out} already exists. ", advice, "."))


@contextmanager
def _open_output(out: Path | None) -> Iterator[TextIO]:
    """Standard output, or a file that appears only when it is whole."""
    if out is None:
        yield sys.stdout
        return
    with replacing(out) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        yield file


def _check_length(series: Split, training_lengths: tuple[int, int], note: Note) -> None:
    """Whole series that are one step off have most often lost or gained a column of labels."""
    shortest, longest = training_lengths
    length = series.shape[2]
    if series.windows or shortest != longest or length == longest:
        return
    facts = f"the series have up to {length} steps, and the model was trained on {longest}."
    suspect_length = longest + 1 if series.y is None else longest - 1
    if length == suspect_length:
        raise ValueError(
            Message(
                facts,
                " One column may have been mistaken for, or not taken as, the label: pass ",
                Option("label"),
                " or ",
                Option("label", False),
                ".",
            )
        )
    note(facts)
