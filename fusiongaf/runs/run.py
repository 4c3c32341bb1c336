"""What `train` and `search` share: the split, the run's digest, and testing the fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fusiongaf.data import Dataset, Split
from fusiongaf.estimators.base import SeriesModel
from fusiongaf.estimators.inputs import check_rate, split_fingerprint
from fusiongaf.estimators.registry import NETWORK, TaskName, find_model
from fusiongaf.options.checks import check_int, must_be
from fusiongaf.options.messages import Message, Option
from fusiongaf.report.predictions import write_predictions
from fusiongaf.runs.folder import RunFolder
from fusiongaf.runs.folds import Evaluation, evaluate
from fusiongaf.runs.ownership import PLOT_FILES
from fusiongaf.runs.source import Note, Source
from fusiongaf.runs.tasks import TASKS, TestSet
from fusiongaf.storage import fingerprint, replacing

# What a resumed run may change: where it runs, and how many trials it gets.
_FREE_SETTINGS = ("device", "cuda_graph", "jobs", "trials")


@dataclass(frozen=True)
class RunConfig:
    """What the user asked of `train` or `search`.

    Attributes:
        source: The data.
        out: The run's folder.
        model: A name from the list of models, or a network's. None leaves it to `choose_model`.
        model_options: Only those that were given, under their Python names.
        test_share: The share of the series to test on, if the data has no test split. It may be 0.
        seed: Seeds the model and every held-out part.
        overwrite: Whether to replace another run in `out`.
        normal: For anomaly detection, the labels of the healthy series.
    """

    source: Source
    out: Path
    model: str | None = None
    model_options: dict[str, Any] = field(default_factory=dict)
    test_share: float = 0.2
    seed: int = 0
    overwrite: bool = False
    normal: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_int("seed", self.seed, minimum=0)
        if not 0 <= self.test_share < 1:
            raise ValueError(must_be("test_share", "at least 0 and below 1", self.test_share))

    @property
    def implied_task(self) -> TaskName | None:
        """The task that the options ask for, whatever the model is."""
        if self.normal and "target" in self.source.options:
            parts = (Option("normal", bare=True), " and ", Option("target", bare=True))
            raise ValueError(Message(*parts, " belong to different tasks. Leave one out."))
        return "anomaly detection" if self.normal else implied_task(self.source)

    @property
    def inputs(self) -> list[Path]:
        """The files that the run reads: the data, its labels and a backbone's weights."""
        paths = self.source.paths
        weights = self.model_options.get("pretrained")
        if isinstance(weights, str) and Path(weights).expanduser().exists():
            paths.append(Path(weights).expanduser())
        return paths


def implied_task(source: Source) -> TaskName | None:
    return "regression" if "target" in source.options else None


def model_for_task(name: str, task: TaskName | None) -> str:
    """The registry's name for a model that the user named, if it can do the task."""
    if (name, task) == ("ridge", "regression"):
        return "regressor"
    own_task = find_model(name).task
    if task is None or task == own_task:
        return name
    raise ValueError(
        Message(
            Option("model", name),
            f" is for {own_task}, and ",
            Option("target" if task == "regression" else "normal", bare=True),
            f" asks for {task}. Leave that flag out, or use the model {TASKS[task].default_model}.",
        )
    )


def choose_model(
    config: RunConfig, searched: Sequence[str] = (), fit_options: Sequence[str] = ()
) -> str:
    """The model that was named, or else the task's default, or a network if the options need one.

    `searched` are the options that a search will set, and `fit_options` those for `fit`.
    """
    task = config.implied_task
    if config.model is not None:
        return model_for_task(config.model, task)
    if task is not None:
        return TASKS[task].default_model
    if "contamination" in config.model_options:
        return TASKS["anomaly detection"].default_model
    default = find_model(TASKS["classification"].default_model)
    takes_options = default.options.issuperset([*config.model_options, *searched])
    if takes_options and default.fit_options.issuperset(fit_options):
        return default.name
    return NETWORK.name


class Run:
    """Reads the data, sets the test series apart, and starts or resumes the run's folder.

    Args:
        model_name: The model for a new run. If the user named none, an unfinished run with the
            same data and settings goes on as the model that it began with.
        command_settings: The command's name and its own options. They count in the digest.

    Attributes:
        model_name: The model to fit.
        task: What that model predicts.
        train: The series to fit on. A detector takes only the normal ones.
        test: The series to test on, if there are any.
    """

    def __init__(
        self, config: RunConfig, model_name: str, command_settings: dict[str, Any], note: Note
    ) -> None:
        self.config = config
        self.note = note
        task_name = find_model(model_name).task
        self.folder = RunFolder(config.out, command_settings["command"], config.inputs, task_name)
        dataset = config.source.load(note)
        config.source.refuse_output_inside(config.out, dataset)
        self.task = TASKS[task_name].for_series(dataset.train, config.normal)
        self.train, self.test = self._split(dataset)
        self._command_settings = command_settings

        series_digest = split_fingerprint(self.train)
        started = self.folder.started_model
        may_go_on = config.model is None and started and find_model(started).task == task_name
        self.model_name = str(started) if may_go_on else model_name
        if self.folder.can_resume(run_digest(series_digest, self.settings)):
            note(f"resuming the unfinished run in {config.out}.")
        else:
            self.model_name = model_name
            digest = run_digest(series_digest, self.settings)
            self.folder.start(digest, model_name, config.overwrite)
        if config.model is None:
            note(Message("using ", Option("model", self.model_name), "."))

    @property
    def settings(self) -> dict[str, Any]:
        common: dict[str, Any] = {"model": self.model_name, "seed": self.config.seed}
        if self.config.normal:
            common["normal"] = sorted(self.config.normal)
        return self._command_settings | common | self.config.model_options

    def _split(self, dataset: Dataset) -> tuple[Split, TestSet | None]:
        series = dataset.train
        if dataset.test is not None:
            check_rate(dataset.test, series.interval, series.time_unit)
            return series, self.task.test_set(series, dataset.test, "the test split")
        if self.config.test_share == 0:
            return series, None
        train, test = self.task.hold_out(series, self.config.test_share, self.config.seed)
        self.note(f"the data has no test split, so the model is tested on {test.description}.")
        return train, test

    def finish(
        self, model: SeriesModel, cross_validation: Evaluation | None = None, **more_metrics: Any
    ) -> dict[str, Any]:
        """Test the model and write the results. Returns what `metrics.json` holds.

        Without a test set, the scores and the predictions are those of `cross_validation`.
        """
        summary = model.run_summary()
        for text in summary.notes:
            self.note(text)
        if summary.plot_learning_curve is not None:
            self.folder.save_figure("learning_curve.png", summary.plot_learning_curve())

        metrics: dict[str, Any] = {"task": self.task.name, "tested_on": None}
        evaluation = cross_validation
        if self.test is not None:
            evaluation = evaluate(self.task, self.test, self.task.answer(model, self.test.series))
        if evaluation is not None:
            self._save_answers(evaluation)
            metrics |= evaluation.scores
        if self.test is not None and cross_validation is not None:
            metrics["cv"] = cross_validation.scores
        metrics |= more_metrics | summary.metrics

        settings = {
            "data": self.config.source.location,
            "reading": self.config.source.options,
            "tested_on": metrics["tested_on"],
            **self.settings,
            **summary.settings,
            "channels": model.channels_,
            "parameters": model.get_params(),
        }
        self.folder.finish(settings, metrics)
        return metrics

    def _save_answers(self, evaluation: Evaluation) -> None:
        test, answers, _ = evaluation
        columns = self.task.columns(answers, test.series)
        with (
            replacing(self.folder.draft / "predictions.csv") as partial,
            partial.open("w", newline="", encoding="utf-8") as file,
        ):
            write_predictions(file, test.series, test.positions, columns)
        if self.task.can_plot(test.series):
            figure = self.task.plot(answers, test.series)
            self.folder.save_figure(PLOT_FILES[self.task.name], figure)


def run_digest(series_digest: str, settings: dict[str, Any]) -> str:
    """What identifies an unfinished run: its training series and its settings.

    Run folders store it, so it must never change. Put a new setting in only when it is given.
    """
    fixed = sorted((name, value) for name, value in settings.items() if name not in _FREE_SETTINGS)
    return fingerprint(f"{series_digest} {fixed}", {})
