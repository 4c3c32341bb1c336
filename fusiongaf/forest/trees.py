"""The array layout that all trees share, and prediction with it."""

import math
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numba import boolean, float32, float64, int32, types

from fusiongaf.forest.compiling import Array, array_of, kernel, signature

# Columns of the row of integers that describes a feature. Every feature begins with SIGNAL.
SIGNAL = 0
"""Which of a series' signals the feature reads."""
START = 1
"""The time point, or the first sample of the interval or shapelet."""
LENGTH = 2
"""The length of the interval or shapelet."""
SOURCE_LENGTH = 3
"""The length of the signal in which START and LENGTH were drawn."""

FEATURE_FUNCTION = signature(
    signal=array_of(float32),
    feature=array_of(int32),
    references=array_of(float32, 2),
    reference_lengths=array_of(int32),
    threshold=float64,
    workspace=array_of(float64, 2, writable=True),
    returns=float32,
)
"""A kernel that computes one feature of one signal.

With an infinite threshold the value must be exact. With a finite one, the kernel may stop early
and return any value that is on the correct side of the threshold.
"""


@dataclass(frozen=True, eq=False)
class Trees:
    """Trees as flat arrays. The children of a node are adjacent, and come after it.

    Attributes:
        roots: The first node of each tree.
        children: Each node's first child. A leaf has a negative code instead: `~c` if it holds
            only class c, and `~(n_classes + i)` if it holds `mixed_leaves[i]`.
        features: Each node's feature, as a row of integers that the splitter interprets.
        thresholds: A series whose feature is greater goes to the second child. Where the
            threshold is infinite, the feature is itself the number of the child.
        gains: The impurity that each node removes, times the number of series that reach it.
        mixed_leaves: The class probabilities of the leaves that hold several classes.
    """

    roots: np.ndarray
    children: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    gains: np.ndarray
    mixed_leaves: np.ndarray

    @property
    def n_classes(self) -> int:
        return self.mixed_leaves.shape[1]

    @classmethod
    def from_nodes(
        cls,
        *,
        children: np.ndarray,
        features: np.ndarray,
        thresholds: np.ndarray,
        gains: np.ndarray,
        leaf_counts: np.ndarray,
    ) -> Self:
        """One tree. Its leaves have negative `children`, and `leaf_counts` is (leaves, classes)."""
        is_mixed = (leaf_counts > 0).sum(axis=1) > 1
        mixed_counts = leaf_counts[is_mixed]
        mixed_leaves = mixed_counts / mixed_counts.sum(axis=1, keepdims=True)

        leaf_codes = leaf_counts.argmax(axis=1)
        leaf_codes[is_mixed] = leaf_counts.shape[1] + np.arange(len(mixed_leaves))
        children = children.astype(np.int32)
        children[children < 0] = ~leaf_codes
        # Copies let the builder's larger buffers be freed.
        return cls(
            roots=np.zeros(1, np.int32),
            children=children,
            features=features.copy(),
            thresholds=thresholds.copy(),
            gains=gains.astype(np.float32),
            mixed_leaves=mixed_leaves,
        )

    @classmethod
    def concatenate(cls, trees: list[Self]) -> Self:
        """Single trees as one forest."""
        arrays = {
            field.name: np.concatenate([getattr(tree, field.name) for tree in trees])
            for field in fields(cls)
        }
        n_nodes = np.array([len(tree.children) for tree in trees])
        n_mixed = np.array([len(tree.mixed_leaves) for tree in trees])
        node_offsets = n_nodes.cumsum() - n_nodes
        mixed_offsets = n_mixed.cumsum() - n_mixed

        # Each tree counted its nodes and its mixed leaves from 0.
        children = arrays["children"]
        is_internal = children >= 0
        is_mixed_leaf = ~children >= trees[0].n_classes
        arrays["roots"] += node_offsets
        children += is_internal * node_offsets.repeat(n_nodes)
        children -= is_mixed_leaf * mixed_offsets.repeat(n_nodes)
        return cls(**arrays)


def make_workspace(length: int) -> np.ndarray:
    """Scratch rows that are enough for any feature of a signal of up to `length` samples."""
    # A padded spectrum takes up to 2 × length values, and `outlier_timing` 100 × √length.
    return np.empty((6, 2 * (length + 50 * math.isqrt(length) + 64)))


@kernel(
    signature(
        compute_feature=types.FunctionType(FEATURE_FUNCTION),
        signals=array_of(float32, 3),
        signal_lengths=array_of(int32, 2),
        references=array_of(float32, 2),
        reference_lengths=array_of(int32),
        roots=array_of(int32),
        children=array_of(int32),
        features=array_of(int32, 2),
        thresholds=array_of(float64),
        mixed_leaves=array_of(float64, 2),
        may_vote=array_of(boolean, 2),
        cancelled=array_of(boolean),
        workspace=array_of(float64, 2, writable=True),
        votes=array_of(float64, 2, writable=True),
        returns=types.void,
    )
)
def add_votes(
    compute_feature: Any,
    signals: Array,
    signal_lengths: Array,
    references: Array,
    reference_lengths: Array,
    roots: Array,
    children: Array,
    features: Array,
    thresholds: Array,
    mixed_leaves: Array,
    may_vote: Array,
    cancelled: Array,
    workspace: Array,
    votes: Array,
) -> None:
    """Add to `votes` (N, classes) the leaf that each series reaches in each tree.

    `may_vote` (N, trees) says which trees count for which series. Only the features on a series'
    own path through a tree are computed. It gives up once another thread sets `cancelled[0]`.
    """
    n_classes = votes.shape[1]
    for tree in range(len(roots)):
        for row in range(len(signals)):
            if not may_vote[row, tree]:
                continue
            if cancelled[0]:
                return
            node = roots[tree]
            while children[node] >= 0:
                index = features[node, SIGNAL]
                signal = signals[row, index][: signal_lengths[row, index]]
                threshold = thresholds[node]
                value = compute_feature(
                    signal, features[node], references, reference_lengths, threshold, workspace
                )
                child = int(value) if threshold == math.inf else int(value > threshold)
                node = children[node] + child

            leaf = ~children[node]
            if leaf < n_classes:
                votes[row, leaf] += 1
            else:
                for label in range(n_classes):
                    votes[row, label] += mixed_leaves[leaf - n_classes, label]
