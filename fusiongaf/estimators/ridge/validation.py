"""Which series are left out together, and which ones make up a sample."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fusiongaf.data import Folds, Split, make_folds
from fusiongaf.data.overlaps import recover_windows

_FOLDS = 5

# With fewer groups than this in a class, a group that is left out is unlike the rest of its class,
# and every block scores near chance. Windows are then left out by stretches of time.
_LEAST_GROUPS_FOR_WINDOWS = 4

# A sample takes a class's series this many at a time, so that one can be told by the others.
_SERIES_TOGETHER = 4


@dataclass(frozen=True)
class Validation:
    """How to score each training series with a model that has not seen it, or its like.

    Attributes:
        strata: Each series' class. For a numeric target, all are 0.
        fold_of: The fold in which each series is scored.
        left_out: (folds, series). A fold's own series, and the windows that overlap them.
        one_at_a_time: Whether the series are independent, so that leave-one-out may be used.
        method: In words.
    """

    strata: np.ndarray
    fold_of: np.ndarray
    left_out: np.ndarray
    one_at_a_time: bool
    method: str

    @classmethod
    def for_split(cls, split: Split, strata: np.ndarray, random: np.random.Generator) -> Self:
        """By groups where each class has enough, and otherwise by time or by single series."""
        split = recover_windows(split)
        if split.groups is None and not split.windows:
            return cls._independent(strata, random)
        labelled = replace(split, y=strata)
        seed = int(random.integers(2**31))
        if split.windows:
            try:
                folds = make_folds(
                    labelled, _FOLDS, min_groups=_LEAST_GROUPS_FOR_WINDOWS, random_state=seed
                )
            except ValueError:
                return cls._impossible(strata)
            return cls._from_folds(strata, folds)

        folds = make_folds(labelled, _FOLDS, random_state=seed)
        if folds.by != "groups":
            # A rare class in a single group is no reason to mix the groups of all the others.
            folds = make_folds(labelled, _FOLDS, stratify=False, random_state=seed)
        if folds.by == "groups":
            by_groups = cls._from_folds(strata, folds)
            if len(np.unique(strata[by_groups.can_score()])) > (strata.max() + 1) / 2:
                return by_groups
        return cls._independent(strata, random)

    @classmethod
    def _from_folds(cls, strata: np.ndarray, folds: Folds) -> Self:
        left_out = np.ones((len(folds.pairs), len(strata)), bool)
        for fold, (train, _) in enumerate(folds.pairs):
            left_out[fold, train] = False
        method = "whole groups" if folds.by == "groups" else "stretches of time"
        return cls(strata, folds.fold_of, left_out, one_at_a_time=False, method=method)

    @classmethod
    def _independent(cls, strata: np.ndarray, random: np.random.Generator) -> Self:
        fold_of = np.lexsort([random.random(len(strata)), strata]).argsort() % _FOLDS
        left_out = fold_of == np.arange(_FOLDS)[:, None]
        return cls(strata, fold_of, left_out, one_at_a_time=True, method="single series")

    @classmethod
    def _impossible(cls, strata: np.ndarray) -> Self:
        """Every window overlaps the others, so leaving out one leaves out all."""
        fold_of = np.zeros(len(strata), np.int64)
        left_out = np.ones((1, len(strata)), bool)
        return cls(strata, fold_of, left_out, one_at_a_time=False, method="stretches of time")

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            strata=self.strata[rows],
            fold_of=self.fold_of[rows],
            left_out=self.left_out[:, rows],
        )

    def in_folds(self) -> Self:
        """For a solver that has no leave-one-out."""
        return replace(self, one_at_a_time=False)

    def can_score(self) -> np.ndarray:
        """A mask of the series whose class is still there to learn when they are left out."""
        sizes = np.bincount(self.strata)
        if self.one_at_a_time:
            return sizes[self.strata] > 1
        kept = [np.bincount(self.strata[~rows], minlength=len(sizes)) for rows in self.left_out]
        return np.stack(kept)[self.fold_of, self.strata] > 0


def sampling_order(strata: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The series in a random order, of which any first part is a sample that keeps rare classes.

    Each class comes in with a few series at once, and after that in proportion to its size.
    """
    sizes = np.bincount(strata)
    by_class = np.lexsort([random.random(len(strata)), strata])
    rank_in_class = by_class.argsort() - (sizes.cumsum() - sizes)[strata]
    turn = rank_in_class // _SERIES_TOGETHER * _SERIES_TOGETHER / sizes[strata]
    return np.lexsort([random.random(len(sizes))[strata], turn])
