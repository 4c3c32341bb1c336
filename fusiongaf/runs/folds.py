"""Testing a model: on series that were set apart, or on folds that each test a part of them."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fusiongaf.data import Folds, Split
from fusiongaf.estimators.base import SeriesModel
from fusiongaf.estimators.unfamiliar import skip_data_check
from fusiongaf.runs.source import Note
from fusiongaf.runs.tasks import Answers, Task, TestSet
from fusiongaf.runs.tasks.base import fill_answers, take_answers
from fusiongaf.storage import replacing


class Evaluation(NamedTuple):
    test: TestSet
    answers: Answers
    scores: dict[str, Any]


def evaluate(task: Task, test: TestSet, answers: Answers) -> Evaluation:
    """The task's scores, with what was tested and whether its groups were new to the model."""
    scores = task.score(answers, test)
    groups = task.learnable(test.series).groups
    if scores and groups is not None and len(groups):
        if test.new_groups:
            scores["held_out_groups"] = np.unique(groups).tolist()
        else:
            scores["groups_seen_in_training"] = True
    return Evaluation(test, answers, scores | {"tested_on": test.description})


def cross_validate(
    task: Task,
    fit: Callable[[Split], SeriesModel],
    split: Split,
    folds: Folds,
    note: Note,
    progress_file: Path | None = None,
) -> Evaluation:
    """Fit and test on each fold. Those that `progress_file` holds are not fitted again.

    The scores are of all the series together, with each fold's under "folds".
    """
    answers = task.blank_answers(split)
    n_finished = 0
    if progress_file is not None and progress_file.exists():
        with np.load(progress_file) as progress:
            fill_answers(answers, np.arange(len(split)), progress)
            n_finished = int(progress["n_finished"])

    def test_set(rows: np.ndarray) -> TestSet:
        description = f"{len(rows)} series, in {folds.method}"
        return TestSet(split[rows], rows, description, folds.by == "groups", is_held_out=True)

    fold_scores = []
    for number, (train, test) in enumerate(folds.pairs, start=1):
        if number > n_finished:
            start = time.perf_counter()
            model = fit(split[train])
            with skip_data_check():
                fill_answers(answers, test, task.answer(model, split[test]))
            if progress_file is not None:
                _save_progress(progress_file, answers, n_finished=number)
            seconds = time.perf_counter() - start
            note(f"fold {number} of {len(folds.pairs)} took {seconds:.1f} s.")
        own = evaluate(task, test_set(test), take_answers(answers, test)).scores
        kept = (*task.fold_scores, "held_out_groups")
        fold_scores.append({name: own[name] for name in kept if name in own})

    whole = evaluate(task, test_set(np.arange(len(split))), answers)
    whole.scores["folds"] = fold_scores
    whole.scores["spread"] = float(np.std([fold[task.metric.name] for fold in fold_scores], ddof=1))
    return whole


def _save_progress(path: Path, answers: Answers, n_finished: int) -> None:
    arrays: dict[str, Any] = {"n_finished": n_finished}
    for name, values in answers.items():
        # An array of objects would be pickled.
        arrays[name] = values.astype(str) if values.dtype == object else values
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)
