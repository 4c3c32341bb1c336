"""A search's trials as a table, and in scikit-learn's layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from fusiongaf.estimators.search.space import SearchSpace, Trial, are_numbers, as_text


def as_table(trials: Sequence[Trial], space: SearchSpace) -> pl.DataFrame:
    """`SizeSearch.trials_`."""
    columns: dict[str, Any] = {
        "trial": range(len(trials)),
        "size": [trial.point["size"] for trial in trials],
    }
    for name, choices in space.choices.items():
        cells = choices if are_numbers(choices) else [as_text(value) for value in choices]
        columns[name] = [cells[trial.point[name]] for trial in trials]
    for name in ("score", "loss", "seconds", "error"):
        columns[name] = [getattr(trial, name) for trial in trials]
    columns["rank"] = _ranks(trials)
    # These two columns may hold nothing but None, from which Polars cannot tell their type.
    types = {"loss": pl.Float64, "error": pl.String}
    return pl.DataFrame(columns, schema_overrides=types, strict=False).fill_nan(None)


def as_cv_results(trials: Sequence[Trial], space: SearchSpace, n_folds: int) -> dict[str, Any]:
    """`SizeSearch.cv_results_`, with the keys of `GridSearchCV`."""
    params = [space.params(trial.point) for trial in trials]
    scores = np.array([trial.scores or [np.nan] * n_folds for trial in trials])

    results: dict[str, Any] = {"params": params}
    for name in params[0]:
        results[f"param_{name}"] = np.fromiter((values[name] for values in params), dtype=object)
    for fold in range(n_folds):
        results[f"split{fold}_test_score"] = scores[:, fold]
    results["mean_test_score"] = scores.mean(axis=1)
    results["std_test_score"] = scores.std(axis=1)
    results["rank_test_score"] = _ranks(trials)
    results["mean_fit_time"] = np.array([trial.seconds / n_folds for trial in trials])
    return results


def _ranks(trials: Sequence[Trial]) -> np.ndarray:
    """1 for the best trial. Trials that tie share a rank."""
    keys = [trial.sort_key() for trial in trials]
    ordered = sorted(keys)
    return np.array([ordered.index(key) + 1 for key in keys])
