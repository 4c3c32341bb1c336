"""A run of `predict`: read new data as a model's training data was read, and label it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fusiongaf.data import Split, source_rows
from fusiongaf.estimators.inputs import load_for_model
from fusiongaf.estimators.registry import FEATURES, entry_for_class
from fusiongaf.estimators.saving import load_model
from fusiongaf.estimators.unfamiliar import DataCheck, skip_data_check
from fusiongaf.options.messages import Message, Option
from fusiongaf.report.predictions import write_labelled_rows, write_predictions
from fusiongaf.runs.folder import MODEL_FILE
from fusiongaf.runs.output import OpenOutput, csv_output
from fusiongaf.runs.picture import picture_file
from fusiongaf.runs.source import Note, Source, report_reading
from fusiongaf.runs.tasks import TASKS, Task
from fusiongaf.runs.tasks.base import fill_answers, take_answers

SavePicture = Callable[[Figure], None]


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
        plot: A picture file for the task's plot.
    """

    model: Path
    source: Source
    split: str = "test"
    per_row: bool = False
    out: Path | None = None
    overwrite: bool = False
    force: bool = False
    plot: Path | None = None

    @property
    def model_file(self) -> Path:
        return self.model / MODEL_FILE if self.model.is_dir() else self.model


def run_prediction(config: PredictConfig, note: Note) -> None:
    """Label the data, and write the labels as CSV."""
    picture: AbstractContextManager[SavePicture | None] = nullcontext()
    if config.plot is not None:
        if config.out and config.plot.expanduser().resolve() == config.out.expanduser().resolve():
            raise ValueError(
                Message(Option("out"), " and ", Option("plot"), " name the same file.")
            )
        picture = picture_file(config.plot, "predict", "plot")
    output = csv_output(
        config.out, config.source, config.overwrite, "the predictions", [config.model_file]
    )
    with output as open_output, picture as save_picture:
        _label(config, note, open_output, save_picture)


def _label(
    config: PredictConfig, note: Note, open_output: OpenOutput, save_picture: SavePicture | None
) -> None:
    source = config.source
    model: Any = load_model(config.model_file)
    task = _find_task(model, config.model_file)
    dataset = load_for_model(model, source.location, **source.options)
    series = dataset.splits.get(config.split, dataset.train)
    if dataset.test is not None:
        note(f"labelling the {config.split} split.")
    report_reading([series], note)
    check = model.check_data(series)
    _check_length(series, model.lengths_, note)
    # What cannot be written is refused here, before the slow part.
    if save_picture is not None and not task.can_plot(series):
        problem = "a classifier's plot is its confusion matrix, and the data has no labels. "
        raise ValueError(Message(problem, "Leave out ", Option("plot"), "."))
    rows = source_rows(source.location, series) if config.per_row else None

    _report_unfamiliar(check, config.force, note)
    answered = np.flatnonzero(~check.unfamiliar | config.force)
    chosen = series if len(answered) == len(series) else series[answered]
    answers = task.blank_answers(series)
    if len(chosen):
        with skip_data_check():
            fill_answers(answers, answered, task.answer(model, chosen))

    columns = task.columns(answers, series) if rows is None else task.row_columns(answers)
    columns.setdefault("reason", check.reasons)
    with open_output() as file:
        if rows is None:
            write_predictions(file, series, np.arange(len(series)), columns)
        else:
            write_labelled_rows(file, rows, series, columns, task.row_anchor)
    answers = take_answers(answers, answered)
    for text in task.summarize(answers, chosen) if len(chosen) else ():
        note(text)
    if config.out is not None:
        note(f"wrote the predictions to {config.out}.")
    if save_picture is not None:
        if not len(chosen):
            raise ValueError("no series got an answer, so there is nothing to plot.")
        save_picture(task.plot(answers, chosen))
        note(f"saved the plot in {config.plot}.")


def _find_task(model: Any, path: Path) -> Task:
    entry = entry_for_class(type(model))
    if entry is None or entry is FEATURES:
        raise ValueError(f"{path} holds a {type(model).__name__}, which predicts nothing.")
    return TASKS[entry.task].for_model(model)


def _report_unfamiliar(check: DataCheck, force: bool, note: Note) -> None:
    if not check.unfamiliar.any():
        return
    if force:
        note(f"{check.message} Their labels cannot be trusted.")
    else:
        advice = " They get no label. To label them anyway, pass "
        note(Message(check.message, advice, Option("force", True), "."))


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
