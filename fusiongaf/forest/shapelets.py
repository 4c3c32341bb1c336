"""The random shapelet forest (Karlsson, Papapetrou and Boström, 2016)."""

import math

import numpy as np

from fusiongaf.forest.builder import CANDIDATE_SAMPLER, build_tree
from fusiongaf.forest.compiling import Array, kernel
from fusiongaf.forest.inputs import LayerInput, Signals
from fusiongaf.forest.numerics import random_below
from fusiongaf.forest.sliding import BLOCK_SIZE, min_squared_distance
from fusiongaf.forest.sorting import key_row
from fusiongaf.forest.splitter import Splitter, TreeBuilder, lies_inside
from fusiongaf.forest.trees import FEATURE_FUNCTION, LENGTH, SIGNAL, SOURCE_LENGTH, START, Trees

REFERENCE = 4
"""The column of a shapelet feature that holds the reference that the shapelet is cut from."""

_MIN_SHAPELET_LENGTH = 2


@kernel(FEATURE_FUNCTION)
def shapelet_distance(
    signal: Array,
    feature: Array,
    references: Array,
    reference_lengths: Array,
    threshold: float,
    workspace: Array,
) -> float:
    """The smallest Euclidean distance from a shapelet to any subsequence of the signal.

    A signal that is shorter than the shapelet is compared with the shapelet's start, and the
    distance is scaled up to the full length.
    """
    length = min(feature[LENGTH], len(signal))
    start = feature[START]
    shapelet = references[feature[REFERENCE]][start : start + length]
    scale = feature[LENGTH] / length

    # The best match tends to be near the place that the shapelet was cut from. Starting there
    # lets the other blocks of offsets be abandoned early.
    n_blocks = (len(signal) - length) // BLOCK_SIZE + 1
    block = min(start // BLOCK_SIZE, n_blocks - 1)

    # Only the side of the threshold matters. The factors near 1 leave room for rounding.
    squared_threshold = threshold * threshold / scale
    best = np.float32(1.001 * squared_threshold + 1e-30)
    for _ in range(n_blocks):
        rest = signal[block * BLOCK_SIZE :]
        best = min(best, min_squared_distance(rest, shapelet, best))  # type: ignore[call-arg]
        if best < 0.999 * squared_threshold < math.inf:
            break
        block = block + 1 if block + 1 < n_blocks else 0
    return math.sqrt(best * scale)


@kernel(CANDIDATE_SAMPLER)
def _draw_shapelets(
    candidates: Array, node_keys: Array, labels: Array, signal_lengths: Array, rng_state: Array
) -> bool:
    """Cut each candidate from a random channel of a random series in the node."""
    n_channels = signal_lengths.shape[1]
    for i in range(len(candidates)):
        row = key_row(node_keys[random_below(rng_state, len(node_keys))])
        channel = random_below(rng_state, n_channels)
        source_length = signal_lengths[row, channel]
        if source_length > _MIN_SHAPELET_LENGTH:
            n_lengths = source_length - _MIN_SHAPELET_LENGTH
            length = _MIN_SHAPELET_LENGTH + random_below(rng_state, n_lengths)
        else:
            length = source_length

        feature = candidates[i]
        feature[SIGNAL] = channel
        feature[START] = random_below(rng_state, source_length - length + 1)
        feature[LENGTH] = length
        feature[SOURCE_LENGTH] = source_length
        feature[REFERENCE] = row * n_channels + channel
    return True


class ShapeletSplitter(Splitter):
    """Splits on the distance to the best of a few random subsequences of the node's series."""

    compute_feature = shapelet_distance
    n_columns = REFERENCE + 1
    reference_columns = slice(REFERENCE, REFERENCE + 1)

    def signals(self, inputs: LayerInput) -> Signals:
        return Signals.concatenate(inputs.with_class_vectors())

    def tree_builder(self, signals: Signals, labels: np.ndarray, n_shapelets: int) -> TreeBuilder:
        def build(weights: np.ndarray, rng: np.random.Generator, cancelled: Array) -> Trees:
            return build_tree(
                draw_candidates=_draw_shapelets,
                compute_feature=shapelet_distance,
                candidates=np.zeros((n_shapelets, self.n_columns), np.int32),
                signals=signals,
                labels=labels,
                weights=weights,
                rng=rng,
                cancelled=cancelled,
            )

        return build

    def in_bounds(
        self, features: np.ndarray, signal_lengths: np.ndarray, reference_lengths: np.ndarray
    ) -> np.ndarray:
        return lies_inside(features, reference_lengths[features[:, REFERENCE]])
