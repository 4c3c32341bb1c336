"""Cross-validation: each series is predicted once, by a model that never saw it."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fusiongaf.data import Folds, Split, encode_labels
from fusiongaf.estimators.base import SeriesClassifier
from fusiongaf.estimators.unfamiliar import skip_data_check
from fusiongaf.report.scores import group_names, score_predictions, score_tested_series
from fusiongaf.runs.source import Note
from fusiongaf.storage import replacing


class CrossValidation(NamedTuple):
    classes: np.ndarray
    probabilities: np.ndarray  # (series, classes), each row from the fold that tests it
    scores: dict[str, Any]  # of all the series together, with each fold's under "folds"


def cross_validate(
    fit: Callable[[Split], SeriesClassifier],
    split: Split,
    folds: Folds,
    note: Note,
    progress_file: Path | None = None,
) -> CrossValidation:
    """Fit and test on each fold. Those that `progress_file` holds are not fitted again."""
    assert split.y is not None
    classes, _ = encode_labels(split.y)
    probabilities = np.zeros((len(split), len(classes)))
    n_finished = 0
    if progress_file is not None and progress_file.exists():
        with np.load(progress_file) as progress:
            probabilities = progress["probabilities"]
            n_finished = int(progress["n_finished"])

    fold_scores = []
    for number, (train, test) in enumerate(folds.pairs, start=1):
        if number > n_finished:
            start = time.perf_counter()
            model = fit(split[train])
            # A rare class may be missing from the fold's training series.
            _, columns = encode_labels(model.classes_, classes)
            with skip_data_check():
                probabilities[np.ix_(test, columns)] = model.predict_proba(split[test])
            if progress_file is not None:
                with replacing(progress_file) as partial, partial.open("wb") as file:
                    np.savez(file, probabilities=probabilities, n_finished=number)
            seconds = time.perf_counter() - start
            note(f"fold {number} of {len(folds.pairs)} took {seconds:.1f} s.")
        own = score_predictions(split.y[test], classes, probabilities[test])
        fold_score = {name: own[name] for name in ("accuracy", "macro_f1", "series")}
        if folds.by == "groups":
            fold_score["held_out_groups"] = group_names(split[test])
        fold_scores.append(fold_score)

    scores = score_tested_series(split, classes, probabilities, new_groups=folds.by == "groups")
    scores["tested_on"] = f"{len(split)} series, in {folds.method}"
    scores["folds"] = fold_scores
    scores["spread"] = float(np.std([fold["accuracy"] for fold in fold_scores], ddof=1))
    return CrossValidation(classes, probabilities, scores)
