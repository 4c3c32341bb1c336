"""Anomaly detection: learn from healthy series alone, and score how unusual others are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

from fusiongaf.data import Split, encode_labels
from fusiongaf.data.errors import listed
from fusiongaf.options.messages import Message, Option
from fusiongaf.report.anomalies import anomaly_columns, anomaly_metrics, plot_scores
from fusiongaf.report.intervals import accuracy_interval
from fusiongaf.report.scores import FALSE_ALARM_RATE
from fusiongaf.runs.tasks.base import Answers, Columns, Task, TestSet

if TYPE_CHECKING:
    from fusiongaf.estimators.anomaly.diagnosis import Diagnosis

_MAX_LISTED = 12


@dataclass(frozen=True)
class AnomalyDetection(Task):
    normal: tuple[str, ...] = ()
    """The labels of healthy series, as text. With none, every training series is healthy."""

    name = "anomaly detection"
    default_model = "anomaly"
    compared_models = ()
    metric = FALSE_ALARM_RATE
    fold_scores = ("false_alarm_rate", "auc", "series")

    @classmethod
    def for_series(cls, series: Split, normal: Sequence[str] = ()) -> Self:
        """Faults must not be learned as normal, so with several labels the user has to choose."""
        if series.y is None:
            if normal:
                problem = " names a label, but the data has none. Name their column with "
                raise ValueError(
                    Message(Option("normal", bare=True), problem, Option("label"), ".")
                )
            return cls()
        step_labels = None if series.origin is None else series.origin.step_labels
        classes = encode_labels(series.y)[0] if step_labels is None else step_labels.values
        labels = _label_texts(classes).tolist()
        known = listed(labels, _MAX_LISTED)
        if not normal and len(labels) > 1:
            raise ValueError(
                Message(
                    f"the data has {len(labels)} labels ({known}), and a detector takes all that "
                    "it learns as healthy. Name the healthy ones with ",
                    Option("normal"),
                    ". If all the data is healthy, pass ",
                    Option("label", False),
                    ".",
                )
            )
        for label in normal:
            if label not in labels:
                problem = f" names {label!r}, which no series has. The labels are {known}."
                raise ValueError(Message(Option("normal", bare=True), problem))
        task = cls(tuple(normal or labels))
        if not task.is_learnable(series).any():
            raise ValueError("no series is healthy from start to end, so none can be learned.")
        return task

    def is_learnable(self, series: Split) -> np.ndarray:
        """A window with any row of another label is not normal, though most of its rows may be."""
        if series.y is None or not self.normal:
            return super().is_learnable(series)
        origin = series.origin
        if origin is None or origin.step_labels is None:
            return np.isin(_label_texts(series.y), self.normal)
        return ~origin.holds_label(~np.isin(_label_texts(origin.step_labels.values), self.normal))

    def stratified(self, series: Split) -> Split:
        """Several normal labels are most often modes of operation, and each must be learned."""
        return series

    def answer(self, model: Any, series: Split) -> Answers:
        diagnosis = model.diagnose(series)
        return vars(diagnosis) | {"threshold": np.full(len(series), diagnosis.threshold)}

    def blank_answers(self, series: Split) -> Answers:
        return {
            "scores": np.full(len(series), np.nan),
            "threshold": np.full(len(series), np.nan),
            "channel_scores": np.full(series.shape[:2], np.nan),
            "odd_channels": np.full(len(series), "", object),
            "reasons": np.full(len(series), "", object),
        }

    def columns(self, answers: Answers, series: Split) -> Columns:
        found = anomaly_columns(_diagnosis(answers))
        columns: Columns = {"label": found.pop("label")}
        if series.y is not None:
            columns["true_label"] = series.y.tolist()
        return {**columns, **found}

    def row_columns(self, answers: Answers) -> Columns:
        found = anomaly_columns(_diagnosis(answers))
        return {"predicted_label": found.pop("label"), **found}

    def score(self, answers: Answers, test: TestSet) -> dict[str, Any]:
        series = test.series
        diagnosis = _diagnosis(answers)
        scores = anomaly_metrics(series, diagnosis)
        if not (test.is_held_out or (self.normal and series.y is not None)):
            return scores  # nothing says which of these series are healthy

        is_normal = self.is_learnable(series)
        alarms = diagnosis.is_anomaly
        scores["normal_series"] = int(is_normal.sum())
        if is_normal.any():
            scores["false_alarm_rate"] = float(alarms[is_normal].mean())
            scores["false_alarm_rate_interval"] = accuracy_interval(
                alarms[is_normal], series[is_normal], by_group=test.new_groups
            )
        if not is_normal.all():
            scores["detection_rate"] = float(alarms[~is_normal].mean())
        if is_normal.any() and not is_normal.all():
            scores["auc"] = float(roc_auc_score(is_normal, diagnosis.scores))
        return scores

    def summarize(self, answers: Answers, series: Split) -> list[str]:
        metrics = anomaly_metrics(series, _diagnosis(answers))
        notes = [
            f"{metrics['anomalies']} of {metrics['series']} series are anomalies, which score "
            f"below {metrics['threshold']:.4f}."
        ]
        if metrics["anomalies"] and len(series.channels) > 1:
            counts = [f"{name} ({count})" for name, count in metrics["odd_channels"].items()]
            notes.append(f"the odd channels are {listed(counts, _MAX_LISTED)}.")
        return notes

    def plot(self, answers: Answers, series: Split) -> Figure:
        return plot_scores(series, _diagnosis(answers))


def _label_texts(labels: np.ndarray) -> np.ndarray:
    """As a user types them: a label of 1.0 is "1"."""
    texts = labels.astype(str)
    if labels.dtype.kind == "f":
        return np.array([text.removesuffix(".0") for text in texts.tolist()])
    return texts


def _diagnosis(answers: Answers) -> "Diagnosis":
    """Each fold has a threshold of its own, so their scores are shifted to share the median one."""
    # The detector's package imports torch, which a run of a forest never needs.
    from fusiongaf.estimators.anomaly.diagnosis import Diagnosis

    threshold = float(np.median(answers["threshold"]))
    shifts = threshold - answers["threshold"]
    return Diagnosis(
        scores=answers["scores"] + shifts,
        threshold=threshold,
        channel_scores=answers["channel_scores"] + shifts[:, None],
        odd_channels=answers["odd_channels"],
        reasons=answers["reasons"],
    )
