"""Each task's main score, and the scores of a classifier's predictions."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from fusiongaf.data import Split, encode_labels
from fusiongaf.report.intervals import accuracy_interval


class Metric(NamedTuple):
    """A task's main score. Among the scores, its 95% interval is `name` with "_interval" after it.

    Attributes:
        name, baseline: The keys of the model's score, and of the best constant answer's.
        title, baseline_title: In words.
    """

    name: str
    title: str
    baseline: str = ""
    baseline_title: str = ""


ACCURACY = Metric("accuracy", "accuracy", "majority_accuracy", "majority class")
RMSE = Metric("rmse", "RMSE", "baseline_rmse", "training mean")
FALSE_ALARM_RATE = Metric("false_alarm_rate", "false-alarm rate")


def score_tested_series(
    split: Split, classes: np.ndarray, probabilities: np.ndarray, *, new_groups: bool
) -> dict[str, Any]:
    """`score_predictions`, with what is needed to judge the accuracy.

    That is its interval and the score of the commonest tested class. `new_groups` says that the
    model saw none of the series' groups in training.
    """
    assert split.y is not None
    scores = score_predictions(split.y, classes, probabilities)
    _, codes = encode_labels(np.concatenate([classes, split.y]))
    correct = codes[probabilities.argmax(axis=1)] == codes[len(classes) :]
    scores["accuracy_interval"] = accuracy_interval(correct, split, by_group=new_groups)
    commonest = max(scores["classes"], key=lambda row: row["series"])
    scores["majority_class"] = commonest["label"]
    scores["majority_accuracy"] = float(commonest["series"] / len(split))
    return scores


def score_predictions(
    y: np.ndarray, classes: np.ndarray, probabilities: np.ndarray
) -> dict[str, Any]:
    """Accuracy, macro-F1, each class's scores and the confusion matrix.

    They cover the model's `classes` and any other class in `y`. Macro-F1 leaves out a class that
    is neither true nor predicted.
    """
    labels, codes = encode_labels(np.concatenate([classes, y]))
    class_codes = codes[: len(classes)]
    true = codes[len(classes) :]
    predicted = class_codes[probabilities.argmax(axis=1)]

    confusion = np.zeros((len(labels), len(labels)), np.int64)
    np.add.at(confusion, (true, predicted), 1)
    precision, recall, f1, support = precision_recall_fscore_support(
        true, predicted, labels=range(len(labels)), zero_division=0
    )
    per_class = [
        {
            "label": label,
            "precision": precision[code],
            "recall": recall[code],
            "f1": f1[code],
            "series": support[code],
        }
        for code, label in enumerate(labels)
    ]
    return {
        "accuracy": float(np.mean(true == predicted)),
        "macro_f1": float(f1[np.union1d(true, predicted)].mean()),
        "series": len(y),
        "classes": per_class,
        "confusion": confusion,
    }
