"""The one layout of all trees, and the walk from a root to a leaf."""

import math
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numba import boolean, float32, float64, int32, types

from fusiongaf.forest.compiling import Array, array_of, kernel

LINE, START, LENGTH, SPAN, DETAIL = range(5)
"""A test's columns: the line that it reads, and a stretch of it, out of a line of SPAN samples."""

MEASURE = float32(
    array_of(float32),
    array_of(int32),
    array_of(float32, 2),
    array_of(int32),
    float64,
    array_of(float64, 2, written=True),
)
"""measure(line, test, bank, bank_lengths, threshold, work): one number for one series.

The bank holds the lines that tests compare with. Unless the threshold is infinite, only its side has to be right.
"""


@dataclass(frozen=True, eq=False)
class Trees:
    """Trees as flat arrays with an entry for each node. The children of a node are adjacent, and come after it."""

    roots: np.ndarray
    children: np.ndarray
    """A node's first child. For a leaf, ~c if it holds only class c, and ~(classes + i) if it holds `mixtures[i]`."""
    tests: np.ndarray
    """What each node measures: a row of integers, which its kind of forest interprets."""
    thresholds: np.ndarray
    """A greater measure takes the second child. Where this is infinite, the measure is itself the child's number."""
    gains: np.ndarray
    """The impurity that each node removes, times the series that reach it."""
    mixtures: np.ndarray
    """The classes' shares in the leaves that hold several."""

    @classmethod
    def single(
        cls, children: np.ndarray, tests: np.ndarray, thresholds: np.ndarray, gains: np.ndarray, counts: np.ndarray
    ) -> Self:
        """One tree. Its leaves have negative `children`, and `counts` (leaves, classes) says what each holds."""
        codes, mixed = counts.argmax(axis=1), (counts > 0).sum(axis=1) > 1
        mixtures = counts[mixed] / counts[mixed].sum(axis=1, keepdims=True)
        codes[mixed] = counts.shape[1] + np.arange(len(mixtures))
        children = children.astype(np.int32)
        children[children < 0] = ~codes
        return cls(np.zeros(1, np.int32), children, tests.copy(), thresholds.copy(), gains.astype(np.float32), mixtures)

    @classmethod
    def join(cls, trees: list[Self]) -> Self:
        """Single trees as one forest."""
        joined = {part.name: np.concatenate([getattr(tree, part.name) for tree in trees]) for part in fields(cls)}
        sizes, mixed = np.array([(len(tree.children), len(tree.mixtures)) for tree in trees]).T
        children = joined["children"]
        joined["roots"] += sizes.cumsum() - sizes
        children += (children >= 0) * joined["roots"].repeat(sizes)
        children -= (~children >= joined["mixtures"].shape[1]) * (mixed.cumsum() - mixed).repeat(sizes)
        return cls(**joined)


def workspace(width: int) -> np.ndarray:
    """Scratch rows that are enough for any measure of lines up to `width`."""
    return np.empty((6, 2 * (width + 50 * math.isqrt(width) + 64)))


@kernel(
    types.void(
        types.FunctionType(MEASURE),
        *(array_of(float32, 3), array_of(int32, 2), array_of(float32, 2), array_of(int32)),
        *(array_of(int32), array_of(int32), array_of(int32, 2), array_of(float64), array_of(float64, 2)),
        *(array_of(boolean, 2), array_of(float64, 2, written=True), array_of(float64, 2, written=True)),
    )
)
def walk(
    measure: Any,
    values: Array,
    lengths: Array,
    bank: Array,
    bank_lengths: Array,
    roots: Array,
    children: Array,
    tests: Array,
    thresholds: Array,
    mixtures: Array,
    voters: Array,
    work: Array,
    votes: Array,
) -> None:
    """Add to each series' votes the leaf that it reaches in each tree that `voters` (N, trees) allows it.

    Only the tests on its own path are measured.
    """
    classes = votes.shape[1]
    for tree in range(len(roots)):
        for row in range(len(values)):
            if not voters[row, tree]:
                continue
            node = roots[tree]
            while children[node] >= 0:
                line, threshold = tests[node, LINE], thresholds[node]
                value = measure(
                    values[row, line][: lengths[row, line]], tests[node], bank, bank_lengths, threshold, work
                )
                node = children[node] + (int(value) if threshold == math.inf else int(value > threshold))
            leaf = ~children[node]
            if leaf < classes:
                votes[row, leaf] += 1
            else:
                for label in range(classes):
                    votes[row, label] += mixtures[leaf - classes, label]
