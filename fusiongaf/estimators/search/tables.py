"""A search's trials as a table, and in scikit-learn's layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from fusiongaf.estimators.search.space import Space, Trial, as_text


def as_table(trials: Sequence[Trial], space: Space) -> pl.DataFrame:
    columns: dict[str, Any] = {"trial": range(len(trials)), "size": [trial.point["size"] for trial in trials]}
    for name, choices in space.choices.items():
        shown = choices if all(isinstance(value, int | float) for value in choices) else list(map(as_text, choices))
        columns[name] = [shown[trial.point[name]] for trial in trials]
    columns |= {name: [getattr(trial, name) for trial in trials] for name in ("score", "loss", "seconds", "error")}
    types = {"loss": pl.Float64, "error": pl.String}
    return pl.DataFrame(columns | {"rank": _ranks(trials)}, schema_overrides=types, strict=False).fill_nan(None)


def as_cv_results(trials: Sequence[Trial], space: Space, folds: int) -> dict[str, Any]:
    params = [space.params(trial.point) for trial in trials]
    scores = np.array([trial.scores or [np.nan] * folds for trial in trials])
    return {
        "params": params,
        **{f"param_{name}": np.fromiter((each[name] for each in params), object) for name in params[0]},
        **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
        "mean_test_score": scores.mean(axis=1),
        "std_test_score": scores.std(axis=1),
        "rank_test_score": _ranks(trials),
        "mean_fit_time": np.array([trial.seconds / folds for trial in trials]),
    }


def _ranks(trials: Sequence[Trial]) -> np.ndarray:
    order = sorted(trial.rank for trial in trials)
    return np.array([order.index(trial.rank) + 1 for trial in trials])
