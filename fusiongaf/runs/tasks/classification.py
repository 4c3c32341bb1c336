"""Classification: a label for each series, with each class's probability."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.figure import Figure

from fusiongaf.data import Split, encode_labels
from fusiongaf.data.regression import RegressionWarning, check_not_regression
from fusiongaf.options.messages import Message, Option
from fusiongaf.report.learning import plot_confusion
from fusiongaf.report.scores import ACCURACY, score_predictions, score_tested_series
from fusiongaf.runs.tasks.base import Answers, Columns, Task, TestSet

_MEMBER = "member "  # begins the name of an ensemble member's own probabilities


@dataclass(frozen=True, eq=False)
class Classification(Task):
    classes: np.ndarray

    name = "classification"
    default_model = "ridge"
    compared_models = ("ridge", "cascade", "cnn")
    metric = ACCURACY
    fold_scores = ("accuracy", "macro_f1", "series")

    @classmethod
    def for_series(cls, series: Split, normal: Sequence[str] = ()) -> Self:
        if series.y is None:
            raise ValueError(
                Message(
                    "the data has no labels. Name their column with ",
                    Option("label"),
                    ", or give a table of them with ",
                    Option("labels"),
                    ". To predict a number, name its column with ",
                    Option("target"),
                    ". To learn from healthy data alone, pass ",
                    Option("model", "anomaly"),
                    ".",
                )
            )
        classes, codes = encode_labels(series.y)
        check_not_regression(series, classes, codes)
        # Each fit of the command would repeat the warning.
        warnings.simplefilter("ignore", RegressionWarning)
        return cls(classes)

    @classmethod
    def for_model(cls, model: Any) -> Self:
        return cls(model.classes_)

    def stratified(self, series: Split) -> Split:
        return series

    def answer(self, model: Any, series: Split) -> Answers:
        probabilities, members = model.predict_with_members(series)
        found = {"probabilities": probabilities}
        found |= {_MEMBER + name: votes for name, votes in members.items()}
        # A rare class may be missing from the model's training series.
        _, columns = encode_labels(model.classes_, self.classes)
        answers = {name: np.zeros((len(series), len(self.classes))) for name in found}
        for name, values in found.items():
            answers[name][:, columns] = values
        return answers

    def blank_answers(self, series: Split) -> Answers:
        return {"probabilities": np.full((len(series), len(self.classes)), np.nan)}

    def columns(self, answers: Answers, series: Split) -> Columns:
        columns: Columns = {"label": self._labels(answers)}
        if series.y is not None:
            columns["true_label"] = series.y.tolist()
        for label, values in zip(self.classes.tolist(), answers["probabilities"].T, strict=True):
            columns[f"p_{label}"] = _probability_cells(values)
        return columns

    def row_columns(self, answers: Answers) -> Columns:
        return {"predicted_label": self._labels(answers)}

    def score(self, answers: Answers, test: TestSet) -> dict[str, Any]:
        if test.series.y is None:
            return {}
        by_name = {
            name: score_tested_series(test.series, self.classes, values, new_groups=test.new_groups)
            for name, values in answers.items()
        }
        scores = by_name.pop("probabilities")
        for name, own in by_name.items():
            kept = {key: own[key] for key in ("accuracy", "macro_f1", "accuracy_interval")}
            scores.setdefault("members", {})[name.removeprefix(_MEMBER)] = kept
        return scores

    def summarize(self, answers: Answers, series: Split) -> list[str]:
        if series.y is None:
            return []
        matches = self._labels(answers) == series.y.astype(object)
        return [f"{matches.sum()} of {len(matches)} labels match the data's own."]

    def plot(self, answers: Answers, series: Split) -> Figure:
        assert series.y is not None
        scores = score_predictions(series.y, self.classes, answers["probabilities"])
        return plot_confusion(scores["confusion"], [row["label"] for row in scores["classes"]])

    def can_plot(self, series: Split) -> bool:
        return series.y is not None

    def _labels(self, answers: Answers) -> np.ndarray:
        """Each series' most probable label, as objects. A series with no answer has None."""
        probabilities = answers["probabilities"]
        labels = self.classes[probabilities.argmax(axis=1)].astype(object)
        labels[np.isnan(probabilities[:, 0])] = None
        return labels


def _probability_cells(values: np.ndarray) -> Iterator[str | None]:
    return (None if value != value else f"{value:.4f}" for value in values)
