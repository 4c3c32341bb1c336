"""Regression: a number for each series. A window's number is that of its last row."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.figure import Figure

from fusiongaf.data import Split
from fusiongaf.data.regression import check_not_voted
from fusiongaf.data.validation import as_targets
from fusiongaf.options.messages import Message, Option
from fusiongaf.report.intervals import rmse_interval
from fusiongaf.report.regression import plot_predictions, regression_scores
from fusiongaf.report.scores import RMSE
from fusiongaf.runs.tasks.base import Answers, Columns, Task, TestSet


class Regression(Task):
    name = "regression"
    default_model = "regressor"
    compared_models = ("regressor",)
    metric = RMSE
    fold_scores = ("rmse", "mae", "r2", "series")
    row_anchor = "end"

    @classmethod
    def for_series(cls, series: Split, normal: Sequence[str] = ()) -> Self:
        if series.y is None:
            problem = "the data has no numbers to predict. Name their column with "
            raise ValueError(Message(problem, Option("target"), "."))
        check_not_voted(series)
        as_targets(series.y)
        return cls()

    def answer(self, model: Any, series: Split) -> Answers:
        return {
            "predictions": model.predict(series).astype(np.float64),
            "training_mean": np.full(len(series), model.target_mean_),
        }

    def blank_answers(self, series: Split) -> Answers:
        return {name: np.full(len(series), np.nan) for name in ("predictions", "training_mean")}

    def columns(self, answers: Answers, series: Split) -> Columns:
        columns = self.row_columns(answers)
        if series.y is not None:
            columns["target"] = map(_number_cell, as_targets(series.y))
        return columns

    def row_columns(self, answers: Answers) -> Columns:
        return {"prediction": map(_number_cell, answers["predictions"])}

    def score(self, answers: Answers, test: TestSet) -> dict[str, Any]:
        if test.series.y is None:
            return {}
        targets = as_targets(test.series.y)
        scores = regression_scores(targets, answers["predictions"])
        errors = answers["predictions"] - targets
        scores["rmse_interval"] = rmse_interval(errors, test.series, by_group=test.new_groups)
        for name, value in regression_scores(targets, answers["training_mean"]).items():
            scores[f"baseline_{name}"] = value
        return scores | {"series": len(targets)}

    def summarize(self, answers: Answers, series: Split) -> list[str]:
        if series.y is None:
            return []
        scores = regression_scores(as_targets(series.y), answers["predictions"])
        return [
            f"against the data's own targets, the RMSE is {scores['rmse']:.4g} and the MAE "
            f"{scores['mae']:.4g}, on {len(series)} series."
        ]

    def plot(self, answers: Answers, series: Split) -> Figure:
        return plot_predictions(series, answers["predictions"], answers["training_mean"].mean())


def _number_cell(value: np.float64) -> str | None:
    """The shortest text that gives the value back, in float32 if it is one."""
    if np.isnan(value):
        return None
    with np.errstate(over="ignore"):
        single = np.float32(value)
    return str(single if single == value else value)
