"""Which series each tree is fitted on, and which series it may then vote on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fusiongaf.data import Split, make_folds

_N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Sampler:
    """Draws each tree's sample.

    Attributes:
        bootstrap: Whether a tree draws its series with replacement, or takes each of them once.
        folds: Pairs of the rows to draw from and the rows to vote on, which the trees take in
            turn. With None, a tree draws from all rows, and votes on those that it did not draw.
            With an empty list, it draws from all rows and votes on none.
        starves_a_class: Whether some fold leaves its trees no more than half of some class.
    """

    bootstrap: bool = True
    folds: list[tuple[np.ndarray, np.ndarray]] | None = None
    starves_a_class: bool = False

    def with_folds(self, split: Split, labels: np.ndarray, n_trees: int, seed: int) -> Self:
        """The sampler with folds, if a plain bootstrap would not give fair out-of-bag votes.

        A series that a tree did not draw is not new to it if the tree drew another series of the
        group, or a window that overlaps it.
        """
        if not _has_groups(split):
            split = replace(split, groups=None)
        if split.groups is None and not _has_overlap(split):
            return self

        strata = replace(split, y=_strata(split, labels))
        n_folds = max(2, min(_N_FOLDS, n_trees))
        try:
            folds = make_folds(strata, n_folds, random_state=seed).pairs
        except ValueError:  # The recording is too short to hold a stretch out.
            return replace(self, folds=[], starves_a_class=True)

        totals = np.bincount(labels)
        kept = [np.bincount(labels[train], minlength=len(totals)) for train, _ in folds]
        starves_a_class = bool((2 * np.min(kept, axis=0) <= totals).any())
        return replace(self, folds=folds, starves_a_class=starves_a_class)

    def draw(
        self, n_series: int, tree: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """How many times tree number `tree` draws each series, and a mask of those it votes on."""
        rows = np.arange(n_series)
        may_vote = np.zeros(n_series, bool)
        if self.folds:
            rows, held_out = self.folds[tree % len(self.folds)]
            may_vote[held_out] = True

        sample = rows[rng.integers(len(rows), size=n_series)] if self.bootstrap else rows
        counts = np.bincount(sample, minlength=n_series)
        if self.folds is None:
            may_vote = counts == 0
        return counts, may_vote


def _has_groups(split: Split) -> bool:
    """Whether there are several groups, and one of them holds several series."""
    return split.groups is not None and 1 < len(np.unique(split.groups)) < len(split)


def _has_overlap(split: Split) -> bool:
    windows = split.windows
    return windows is not None and bool((np.diff(np.sort(windows.offsets)) < windows.length).any())


def _strata(split: Split, labels: np.ndarray) -> np.ndarray:
    """The labels by which to balance the folds.

    `make_folds` would cut through every group for the sake of a class that is in only one. Such a
    class therefore counts as the most widespread one. The exception is one recording for each
    class, where only stretches of time can be held out.
    """
    if split.groups is None:
        return labels
    _, groups = np.unique(split.groups, return_inverse=True)
    n_classes = labels.max() + 1
    n_groups_by_class = np.bincount(np.unique(groups * n_classes + labels) % n_classes)
    is_in_one_group = n_groups_by_class == 1
    if is_in_one_group.all() and split.windows:
        return labels
    return np.where(is_in_one_group[labels], n_groups_by_class.argmax(), labels)
