"""The tree builder of the shapelet, interval and proximity forests.

A splitter gives it two kernels: one draws candidate features, and one computes them.
"""

import math
from concurrent.futures import CancelledError
from typing import Any

import numpy as np
from numba import boolean, float32, float64, int32, int64, types, uint64

from fusiongaf.forest.compiling import Array, Kernel, array_of, kernel, signature
from fusiongaf.forest.criteria import NO_SPLIT, best_threshold, multiway_gini, xlogx_table
from fusiongaf.forest.inputs import Signals
from fusiongaf.forest.numerics import fill
from fusiongaf.forest.sorting import (
    N_BUCKETS,
    key_row,
    key_value,
    make_key,
    partition_keys,
    sort_keys,
)
from fusiongaf.forest.trees import FEATURE_FUNCTION, SIGNAL, Trees, make_workspace

CANDIDATE_SAMPLER = signature(
    candidates=array_of(int32, 2, writable=True),
    node_keys=array_of(int64),
    labels=array_of(int64),
    signal_lengths=array_of(int32, 2),
    rng_state=array_of(uint64, writable=True),
    returns=boolean,
)
"""A kernel that writes new candidate features for a node, and returns True.

`node_keys` holds a sort key for each series in the node. A kernel that always returns False
keeps the same candidates for the whole tree.
"""

_MAX_DRAWS = 8
"""A node becomes a leaf after this many draws of candidates that all fail to split it."""
_LEAF = -1

# Columns of the builder's table of nodes. A node's series are keys[:, start:stop].
_FIRST_CHILD = 0
_KEYS_START = 1
_KEYS_STOP = 2


@kernel(
    signature(
        draw_candidates=types.FunctionType(CANDIDATE_SAMPLER),
        compute_feature=types.FunctionType(FEATURE_FUNCTION),
        multiway=boolean,
        signals=array_of(float32, 3),
        signal_lengths=array_of(int32, 2),
        references=array_of(float32, 2),
        reference_lengths=array_of(int32),
        labels=array_of(int64),
        weights=array_of(int64),
        xlogx=array_of(int64),
        cancelled=array_of(boolean),
        rng_state=array_of(uint64, writable=True),
        candidates=array_of(int32, 2, writable=True),
        keys=array_of(int64, 2, writable=True),
        sort_buffers=array_of(int64, 2, writable=True),
        count_buffers=array_of(int64, 2, writable=True),
        workspace=array_of(float64, 2, writable=True),
        destinations=array_of(int64, writable=True),
        nodes=array_of(int32, 2, writable=True),
        features=array_of(int32, 2, writable=True),
        thresholds=array_of(float64, writable=True),
        gains=array_of(float64, writable=True),
        returns=int64,
    )
)
def _split_nodes(
    draw_candidates: Any,
    compute_feature: Any,
    multiway: bool,
    signals: Array,
    signal_lengths: Array,
    references: Array,
    reference_lengths: Array,
    labels: Array,
    weights: Array,
    xlogx: Array,
    cancelled: Array,
    rng_state: Array,
    candidates: Array,
    keys: Array,
    sort_buffers: Array,
    count_buffers: Array,
    workspace: Array,
    destinations: Array,
    nodes: Array,
    features: Array,
    thresholds: Array,
    gains: Array,
) -> int:
    """Split nodes breadth first until each is pure, and return the number of nodes.

    It gives up, and returns 0, as soon as another thread sets `cancelled[0]`.

    `keys` has a row for each candidate. In that row, the series of a node are adjacent and sorted
    by the candidate's value. The first row must list the tree's series at the start.

    The tree is written into `nodes`, `features`, `thresholds` and `gains`. `destinations` holds
    the child that each series takes at the current node, and in the end its leaf.
    """
    key_buffer = sort_buffers[0]
    buckets = sort_buffers[1]
    class_counts = count_buffers[0]
    child_counts = count_buffers[1]

    nodes[0, _KEYS_START] = 0
    nodes[0, _KEYS_STOP] = keys.shape[1]
    n_nodes = 1
    node = -1
    while node + 1 < n_nodes:
        if cancelled[0]:
            return 0
        node += 1
        start = nodes[node, _KEYS_START]
        stop = nodes[node, _KEYS_STOP]
        node_keys = keys[0][start:stop]

        # Count the node's classes.
        n_classes_present = 0
        fill(class_counts, 0)
        for i in range(len(node_keys)):
            row = key_row(node_keys[i])
            n_classes_present += class_counts[labels[row]] == 0
            class_counts[labels[row]] += weights[row]

        # Find the best candidate. A pure node draws none.
        best_candidate = 0
        best_gain = NO_SPLIT
        best_margin = 0.0
        node_threshold = 0.0
        redrawn = True
        for _ in range(_MAX_DRAWS if n_classes_present > 1 else 0):
            redrawn = draw_candidates(candidates, node_keys, labels, signal_lengths, rng_state)
            for candidate in range(len(candidates)):
                feature = candidates[candidate]
                candidate_keys = keys[candidate][start:stop]
                # Candidates that the whole tree keeps are computed and sorted only at the root.
                if redrawn or node == 0:
                    for i in range(len(candidate_keys)):
                        if cancelled[0]:
                            return 0
                        row = key_row(node_keys[i])
                        index = feature[SIGNAL]
                        signal = signals[row, index][: signal_lengths[row, index]]
                        value = compute_feature(
                            signal, feature, references, reference_lengths, math.inf, workspace
                        )
                        candidate_keys[i] = make_key(value, row)
                    sort_keys(candidate_keys, key_buffer, buckets)

                if multiway:
                    gain, margin, threshold = multiway_gini(
                        candidate_keys, labels, weights, class_counts, child_counts
                    )
                else:
                    gain, margin, threshold = best_threshold(
                        candidate_keys, labels, weights, class_counts, child_counts, xlogx
                    )
                if gain > best_gain or (gain == best_gain and margin > best_margin):
                    best_candidate = candidate
                    best_gain = gain
                    best_margin = margin
                    node_threshold = threshold
            if best_gain >= 0 or not redrawn:
                break

        if best_gain < 0:
            nodes[node, _FIRST_CHILD] = _LEAF
            for i in range(len(node_keys)):
                destinations[key_row(node_keys[i])] = node
            continue

        nodes[node, _FIRST_CHILD] = n_nodes
        thresholds[node] = node_threshold
        gains[node] = best_gain
        for column in range(features.shape[1]):
            features[node, column] = candidates[best_candidate, column]

        # The best candidate's keys are sorted, so each child takes the next run of them.
        best_keys = keys[best_candidate][start:stop]
        position = 0
        for child in range(n_classes_present if multiway else 2):
            if multiway:
                largest_value = float(child)
            elif child == 0:
                largest_value = node_threshold
            else:
                largest_value = math.inf
            nodes[n_nodes, _KEYS_START] = start + position
            while position < len(best_keys) and key_value(best_keys[position]) <= largest_value:
                if redrawn:
                    node_keys[position] = best_keys[position]
                destinations[key_row(best_keys[position])] = child
                position += 1
            nodes[n_nodes, _KEYS_STOP] = start + position
            n_nodes += 1

        # Candidates that are kept must stay sorted within each child.
        if not redrawn:
            for candidate in range(len(candidates)):
                partition_keys(keys[candidate][start:stop], destinations, key_buffer)
    return n_nodes


def build_tree(
    *,
    draw_candidates: Kernel,
    compute_feature: Kernel,
    candidates: Array,
    signals: Signals,
    labels: Array,
    weights: Array,
    rng: np.random.Generator,
    cancelled: Array,
    multiway: bool = False,
) -> Trees:
    """Build one tree on the series whose weight is not 0.

    Args:
        draw_candidates: A kernel with the signature `CANDIDATE_SAMPLER`.
        compute_feature: A kernel with the signature `trees.FEATURE_FUNCTION`.
        candidates: int32, with a row for each candidate feature. `draw_candidates` may write it.
        signals: The training series' signals.
        labels: Each series' class, from 0.
        weights: How many times each series is in the tree's sample.
        rng: It seeds the draws of candidates.
        cancelled: A flag. If another thread sets it, this raises CancelledError.
        multiway: Whether a node has a child for each class in it, rather than two children.
    """
    rows = np.flatnonzero(weights)
    n_classes = labels.max() + 1
    max_nodes = len(rows) * (n_classes if multiway else 2)
    references, reference_lengths = signals.flatten()

    keys = np.empty((len(candidates), len(rows)), np.int64)
    keys[0] = rows
    leaves = np.empty(len(labels), np.int64)
    nodes = np.empty((max_nodes, 3), np.int32)
    features = np.zeros((max_nodes, candidates.shape[1]), np.int32)
    thresholds = np.zeros(max_nodes)
    gains = np.zeros(max_nodes)
    n_nodes = _split_nodes(
        draw_candidates=draw_candidates.address,
        compute_feature=compute_feature.address,
        multiway=multiway,
        signals=signals.values,
        signal_lengths=signals.lengths,
        references=references,
        reference_lengths=reference_lengths,
        labels=labels,
        weights=weights,
        xlogx=xlogx_table(weights.sum()),
        cancelled=cancelled,
        rng_state=rng.bit_generator.random_raw(1),
        candidates=candidates,
        keys=keys,
        sort_buffers=np.empty((2, max(len(labels), N_BUCKETS)), np.int64),
        count_buffers=np.empty((2, n_classes), np.int64),
        workspace=make_workspace(signals.values.shape[2]),
        destinations=leaves,
        nodes=nodes,
        features=features,
        thresholds=thresholds,
        gains=gains,
    )

    if n_nodes == 0:
        raise CancelledError

    children = nodes[:n_nodes, _FIRST_CHILD]
    cells = leaves[rows] * n_classes + labels[rows]
    counts = np.bincount(cells, weights=weights[rows], minlength=n_nodes * n_classes)
    leaf_counts = counts.reshape(n_nodes, n_classes)[children == _LEAF]
    # An exemplar that ties with another can be left with no series. Its leaf votes evenly.
    leaf_counts[~leaf_counts.any(axis=1)] = 1
    return Trees.from_nodes(
        children=children,
        features=features[:n_nodes],
        thresholds=thresholds[:n_nodes],
        gains=gains[:n_nodes],
        leaf_counts=leaf_counts,
    )
