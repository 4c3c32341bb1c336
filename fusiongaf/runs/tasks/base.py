"""What the commands need to know of a task: its labels, its answers, its scores and its plot."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from matplotlib.figure import Figure

from fusiongaf.data import Folds, Split, hold_out, make_folds
from fusiongaf.data.overlaps import recover_windows
from fusiongaf.estimators.registry import TaskName
from fusiongaf.report.scores import Metric

Answers: TypeAlias = dict[str, np.ndarray]
"""What a model says of some series, as named arrays with a row for each series."""

Columns: TypeAlias = dict[str, Iterable[Any]]
"""Columns of a CSV file, with a cell for each series. None is an empty cell."""


class TestSet(NamedTuple):
    """Series that a model did not learn from.

    Attributes:
        positions: Of the series, in the split that they come from.
        new_groups: Whether they have groups, of which the model saw none.
        is_held_out: Whether they come from the training data, and not from a split of their own.
    """

    series: Split
    positions: np.ndarray
    description: str
    new_groups: bool
    is_held_out: bool


class Task(ABC):
    """One kind of prediction. Each model in the registry names its task."""

    name: ClassVar[TaskName]
    default_model: ClassVar[str]
    compared_models: ClassVar[tuple[str, ...]]
    """The default models of `compare`. With none, it refuses the task."""
    metric: ClassVar[Metric]
    fold_scores: ClassVar[tuple[str, ...]]
    """The scores that are kept for each fold."""
    row_anchor: ClassVar[Literal["middle", "end"]] = "middle"
    """Which of a window's rows its answer is about."""

    @classmethod
    @abstractmethod
    def for_series(cls, series: Split, normal: Sequence[str] = ()) -> Self:
        """Judge the training labels once and as a whole. `normal` names the healthy ones."""

    @classmethod
    def for_model(cls, model: Any) -> Self:
        """To label new data with a fitted model."""
        return cls()

    @abstractmethod
    def answer(self, model: Any, series: Split) -> Answers: ...

    @abstractmethod
    def blank_answers(self, series: Split) -> Answers:
        """Arrays that say "no answer", for `fill_answers` to write into."""

    @abstractmethod
    def columns(self, answers: Answers, series: Split) -> Columns:
        """The answers and the data's own labels, for a file with a line for each series."""

    @abstractmethod
    def row_columns(self, answers: Answers) -> Columns:
        """What is added to the source's own rows."""

    @abstractmethod
    def score(self, answers: Answers, test: TestSet) -> dict[str, Any]:
        """The entries of `metrics.json`. There are none if the series lack the labels for it."""

    @abstractmethod
    def summarize(self, answers: Answers, series: Split) -> list[str]:
        """Notes on the answers for new data."""

    @abstractmethod
    def plot(self, answers: Answers, series: Split) -> Figure: ...

    def can_plot(self, series: Split) -> bool:
        return True

    def is_learnable(self, series: Split) -> np.ndarray:
        """A mask of the series that a model may learn from. The others are only ever tested."""
        return np.ones(len(series), bool)

    def learnable(self, series: Split) -> Split:
        mask = self.is_learnable(series)
        return series if mask.all() else series[mask]

    def stratified(self, series: Split) -> Split:
        """The series, with labels only if each part of them should keep their proportions."""
        return replace(series, y=None)

    def hold_out(self, series: Split, share: float, seed: int) -> tuple[Split, TestSet]:
        """The series to train on, and those to test on."""
        rows = np.flatnonzero(self.is_learnable(series))
        parts = hold_out(self._for_splitting(series), share, random_state=seed)
        others = np.setdiff1d(np.arange(len(series)), rows)
        tested = np.union1d(rows[parts.test], others)
        description = f"{len(parts.test)} of {len(rows)} series, held out {parts.method}"
        train = series[rows[parts.train]]
        test = self.test_set(train, series[tested], description + _and_others(len(others)))
        return train, test._replace(positions=tested, is_held_out=True)

    def test_set(self, train: Split, test: Split, description: str) -> TestSet:
        tested = self.learnable(test).groups
        seen = self.learnable(train).groups
        new_groups = tested is not None and (seen is None or not np.isin(tested, seen).any())
        return TestSet(test, np.arange(len(test)), description, new_groups, is_held_out=False)

    def make_folds(self, series: Split, count: int, seed: int) -> Folds:
        """Folds that test every series once, and train only on those that may be learned."""
        rows = np.flatnonzero(self.is_learnable(series))
        folds = make_folds(self._for_splitting(series), count, random_state=seed)
        fold_of = np.arange(len(series)) % len(folds.pairs)
        fold_of[rows] = folds.fold_of
        pairs = [
            (rows[train], np.flatnonzero(fold_of == fold))
            for fold, (train, _) in enumerate(folds.pairs)
        ]
        return replace(folds, pairs=pairs, fold_of=fold_of)

    def _for_splitting(self, series: Split) -> Split:
        return recover_windows(self.stratified(self.learnable(series)))


def take_answers(answers: Answers, rows: np.ndarray) -> Answers:
    return {name: values[rows] for name, values in answers.items()}


def fill_answers(answers: Answers, rows: np.ndarray, found: Answers) -> None:
    """Write the answers for some series into those for all."""
    for name, values in answers.items():
        values[rows] = found[name]


def _and_others(count: int) -> str:
    return f", and the {count} series that are not normal" if count else ""
