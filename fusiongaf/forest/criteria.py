"""How good a split is: information gain for a threshold, and Gini gain for a multiway split.

Both criteria take a node's sort keys for one feature, in order. Both return the gain, the margin
and the threshold. The margin breaks ties between equal gains.
"""

import math
from functools import lru_cache

import numpy as np

from fusiongaf.forest.compiling import Array, jit
from fusiongaf.forest.numerics import fill
from fusiongaf.forest.sorting import ROW_BITS, key_row, key_value

NO_SPLIT = -1.0
"""The gain of a feature that has the same value for every series in the node."""

_FIXED_POINT_ONE = 2.0**24
_WORST_COST = 1 << 62


@lru_cache(maxsize=1)
def xlogx_table(max_count: int) -> Array:
    """c log c for each count c.

    It is in fixed point, so that equal gains are exactly equal in any order of summation.
    """
    counts = np.arange(max_count + 1)
    return np.rint(counts * np.log(np.maximum(counts, 1)) * _FIXED_POINT_ONE).astype(np.int64)


@jit
def best_threshold(
    keys: Array,
    labels: Array,
    weights: Array,
    class_counts: Array,
    left_counts: Array,
    xlogx: Array,
) -> tuple[float, float, float]:
    """The threshold with the most information gain.

    The margin is the gap between the values on either side of it, as a share of their range.
    """
    # The cost of a node is its size times its entropy: n log n − Σ c log c over its classes.
    # `class_terms` is the second part, summed over both children.
    n_total = 0
    class_terms = 0
    for i in range(len(class_counts)):
        left_counts[i] = 0
        n_total += class_counts[i]
        class_terms -= xlogx[class_counts[i]]
    parent_cost = class_terms + xlogx[n_total]

    n_left = 0
    best_cost = _WORST_COST
    best_gap = 0.0
    threshold = 0.0
    for i in range(len(keys) - 1):
        # Move one series from the right child to the left. Unsigned indices spare numba its
        # check for negative ones.
        row = key_row(keys[i])
        label = np.uint64(labels[row])
        weight = np.uint64(weights[row])
        left = np.uint64(left_counts[label])
        right = np.uint64(class_counts[label] - left_counts[label])
        class_terms += xlogx[left] - xlogx[left + weight] + xlogx[right] - xlogx[right - weight]
        left_counts[label] += weights[row]
        n_left += weights[row]

        cost = class_terms + xlogx[np.uint64(n_left)] + xlogx[np.uint64(n_total - n_left)]
        if cost <= best_cost and keys[i] >> ROW_BITS != keys[i + 1] >> ROW_BITS:
            below = key_value(keys[i])
            above = key_value(keys[i + 1])
            if cost < best_cost or above - below > best_gap:
                best_cost = cost
                best_gap = above - below
                threshold = (below + above) / 2

    if best_gap == 0:
        return NO_SPLIT, 0.0, 0.0
    gain = max(parent_cost - best_cost, 0) / _FIXED_POINT_ONE
    margin = best_gap / (key_value(keys[-1]) - key_value(keys[0]))
    return gain, margin, threshold


@jit
def multiway_gini(
    keys: Array, labels: Array, weights: Array, class_counts: Array, child_counts: Array
) -> tuple[float, float, float]:
    """The Gini gain of giving each distinct value its own child. The threshold is infinite."""
    if keys[0] >> ROW_BITS == keys[-1] >> ROW_BITS:
        return NO_SPLIT, 0.0, 0.0

    # The gain is Σ c² / n over the classes of each child, less the same for the parent.
    gain = 0.0
    n_total = 0
    n_child = 0
    squared_counts = 0
    fill(child_counts, 0)
    for i in range(len(keys)):
        row = key_row(keys[i])
        squared_counts += weights[row] * (2 * child_counts[labels[row]] + weights[row])
        child_counts[labels[row]] += weights[row]
        n_child += weights[row]
        if i + 1 == len(keys) or keys[i] >> ROW_BITS != keys[i + 1] >> ROW_BITS:
            gain += squared_counts / n_child
            n_total += n_child
            n_child = 0
            squared_counts = 0
            fill(child_counts, 0)
    for label in range(len(class_counts)):
        gain -= class_counts[label] * class_counts[label] / n_total
    return max(gain, 0.0), 0.0, math.inf
