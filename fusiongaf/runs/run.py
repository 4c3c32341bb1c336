"""What `train` and `search` share: the split, the run's digest, and testing the fitted model."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fusiongaf.data import Dataset, Split, encode_labels, hold_out
from fusiongaf.data.regression import RegressionWarning, check_not_regression
from fusiongaf.estimators.base import SeriesClassifier
from fusiongaf.estimators.inputs import check_rate, split_fingerprint
from fusiongaf.estimators.registry import NETWORK, find_model
from fusiongaf.options.checks import check_int, must_be
from fusiongaf.options.messages import Message, Option
from fusiongaf.report.learning import plot_confusion
from fusiongaf.report.predictions import write_predictions
from fusiongaf.report.scores import group_names, score_tested_series
from fusiongaf.runs.folder import RunFolder
from fusiongaf.runs.folds import CrossValidation
from fusiongaf.runs.source import Note, Source
from fusiongaf.storage import fingerprint, replacing

DEFAULT_MODEL = "ridge"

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
    """

    source: Source
    out: Path
    model: str | None = None
    model_options: dict[str, Any] = field(default_factory=dict)
    test_share: float = 0.2
    seed: int = 0
    overwrite: bool = False

    def __post_init__(self) -> None:
        check_int("seed", self.seed, minimum=0)
        if not 0 <= self.test_share < 1:
            raise ValueError(must_be("test_share", "at least 0 and below 1", self.test_share))
        refuse_target(self.source)

    @property
    def inputs(self) -> list[Path]:
        """The files that the run reads: the data, its labels and a backbone's weights."""
        paths = self.source.paths
        weights = self.model_options.get("pretrained")
        if isinstance(weights, str) and Path(weights).expanduser().exists():
            paths.append(Path(weights).expanduser())
        return paths


def refuse_target(source: Source) -> None:
    if "target" in source.options:
        raise ValueError(
            Message(
                "the models predict classes, not numbers, so they cannot learn ",
                Option("target"),
                ". If its values are classes, pass ",
                Option("label", source.options["target"]),
                " in its place.",
            )
        )


def check_training_labels(series: Split) -> None:
    """Judge the labels once and as a whole, before any series is held out."""
    if series.y is None:
        raise ValueError(
            Message(
                "the data has no labels. Name their column with ",
                Option("label"),
                ", or give a table of them with ",
                Option("labels"),
                ".",
            )
        )
    check_not_regression(series, *encode_labels(series.y))
    # Each fit of the command would repeat the warning.
    warnings.simplefilter("ignore", RegressionWarning)


def choose_model(
    config: RunConfig, searched: Sequence[str] = (), fit_options: Sequence[str] = ()
) -> str:
    """The model that was named, or else the default, or a network if the options need one.

    `searched` are the options that a search will set, and `fit_options` those for `fit`.
    """
    if config.model is not None:
        return config.model
    default = find_model(DEFAULT_MODEL)
    takes_options = default.options.issuperset([*config.model_options, *searched])
    if takes_options and default.fit_options.issuperset(fit_options):
        return default.name
    return NETWORK.name


class TestSet(NamedTuple):
    series: Split
    positions: np.ndarray  # of the series, in the split that they come from
    description: str


class Run:
    """Reads the data, sets the test series apart, and starts or resumes the run's folder.

    Args:
        model_name: The model for a new run. If the user named none, an unfinished run with the
            same data and settings goes on as the model that it began with.
        command_settings: The command's name and its own options. They count in the digest.

    Attributes:
        model_name: The model to fit.
        train, test: The series to fit on, and those to test on, if there are any.
    """

    def __init__(
        self, config: RunConfig, model_name: str, command_settings: dict[str, Any], note: Note
    ) -> None:
        self.config = config
        self.note = note
        self.folder = RunFolder(config.out, command_settings["command"], config.inputs)
        dataset = config.source.load(note)
        config.source.refuse_output_inside(config.out, dataset)
        self.train, self.test = self._split(dataset)
        self._command_settings = command_settings

        series_digest = split_fingerprint(self.train)
        self.model_name = config.model or self.folder.started_model or model_name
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
        common = {"model": self.model_name, "seed": self.config.seed}
        return self._command_settings | common | self.config.model_options

    def _split(self, dataset: Dataset) -> tuple[Split, TestSet | None]:
        series = dataset.train
        check_training_labels(series)
        if dataset.test is not None:
            check_rate(dataset.test, series.interval, series.time_unit)
            return series, TestSet(dataset.test, np.arange(len(dataset.test)), "the test split")
        if self.config.test_share == 0:
            return series, None
        parts = hold_out(series, self.config.test_share, random_state=self.config.seed)
        description = f"{len(parts.test)} of {len(series)} series, held out {parts.method}"
        self.note(f"the data has no test split, so the model is tested on {description}.")
        return series[parts.train], TestSet(series[parts.test], parts.test, description)

    def finish(
        self,
        model: SeriesClassifier,
        cross_validation: CrossValidation | None = None,
        **more_metrics: Any,
    ) -> dict[str, Any]:
        """Test the model and write the results. Returns what `metrics.json` holds.

        Without a test set, the scores and the predictions are those of `cross_validation`.
        """
        summary = model.run_summary()
        for text in summary.notes:
            self.note(text)
        if summary.plot_learning_curve is not None:
            self.folder.save_figure("learning_curve.png", summary.plot_learning_curve())

        metrics: dict[str, Any] = {"tested_on": None}
        if self.test is not None:
            metrics = self._test(model, self.test) | {"tested_on": self.test.description}
            if cross_validation is not None:
                metrics["cv"] = cross_validation.scores
        elif cross_validation is not None:
            classes, probabilities, scores = cross_validation
            self._save_predictions(self.train, np.arange(len(self.train)), classes, probabilities)
            metrics = dict(scores)
        if "confusion" in metrics:
            labels = [row["label"] for row in metrics["classes"]]
            figure = plot_confusion(metrics["confusion"], labels)
            self.folder.save_figure("confusion_matrix.png", figure)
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

    def _test(self, model: SeriesClassifier, test: TestSet) -> dict[str, Any]:
        """Write the predictions. If the series have labels, return the scores too."""
        series = test.series
        probabilities, member_probabilities = model.predict_with_members(series)
        self._save_predictions(series, test.positions, model.classes_, probabilities)
        if series.y is None:
            return {}

        tested_groups = set(group_names(series))
        new_groups = bool(tested_groups) and tested_groups.isdisjoint(group_names(self.train))
        scores = score_tested_series(series, model.classes_, probabilities, new_groups=new_groups)
        for name, votes in member_probabilities.items():
            own = score_tested_series(series, model.classes_, votes, new_groups=new_groups)
            members = scores.setdefault("members", {})
            members[name] = {key: own[key] for key in ("accuracy", "macro_f1", "accuracy_interval")}
        return scores

    def _save_predictions(
        self, series: Split, positions: np.ndarray, classes: np.ndarray, probabilities: np.ndarray
    ) -> None:
        with (
            replacing(self.folder.draft / "predictions.csv") as partial,
            partial.open("w", newline="", encoding="utf-8") as file,
        ):
            write_predictions(file, series, positions, classes, probabilities)


def run_digest(series_digest: str, settings: dict[str, Any]) -> str:
    """What identifies an unfinished run: its training series and its settings.

    Run folders store it, so it must never change. Put a new setting in only when it is given.
    """
    fixed = sorted((name, value) for name, value in settings.items() if name not in _FREE_SETTINGS)
    return fingerprint(f"{series_digest} {fixed}", {})
