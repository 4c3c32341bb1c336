"""Forests that split on single time points. scikit-learn builds their trees."""

from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from fusiongaf.forest.compiling import Array, kernel
from fusiongaf.forest.inputs import LayerInput, Signals
from fusiongaf.forest.splitter import Splitter, TreeBuilder
from fusiongaf.forest.trees import FEATURE_FUNCTION, START, Trees


@kernel(FEATURE_FUNCTION)
def point_value(
    signal: Array,
    feature: Array,
    references: Array,
    reference_lengths: Array,
    threshold: float,
    workspace: Array,
) -> float:
    """The value at one time point."""
    return signal[feature[START]]


@dataclass(frozen=True)
class PointSplitter(Splitter):
    """Splits on the value at a time point. The arguments are `DecisionTreeClassifier`'s."""

    splitter: str
    max_features: str | int | None

    compute_feature = point_value
    n_columns = START + 1

    def signals(self, inputs: LayerInput) -> Signals:
        """One signal: every channel at the training length, the true length, the class vectors."""
        series = inputs.series
        n_series = len(series)
        lengths = inputs.lengths[:, None]
        if (lengths != inputs.train_length).any():
            times = np.rint(np.linspace(0, 1, inputs.train_length) * (lengths - 1)).astype(np.intp)
            series = np.take_along_axis(series, times[:, None], axis=2)

        columns = [series.reshape(n_series, -1), lengths]
        if inputs.class_vectors is not None:
            columns.append(inputs.class_vectors)
        table = np.concatenate(columns, axis=1, dtype=np.float32)
        return Signals.concatenate((table[:, None], np.full(n_series, table.shape[1])))

    def tree_builder(self, signals: Signals, labels: np.ndarray, n_shapelets: int) -> TreeBuilder:
        table = np.asfortranarray(signals.values[:, 0, : signals.lengths[0, 0]])

        def build(weights: np.ndarray, rng: np.random.Generator, cancelled: Array) -> Trees:
            classifier = DecisionTreeClassifier(
                splitter=self.splitter,
                max_features=self.max_features,
                random_state=np.random.RandomState(rng.bit_generator),
            )
            with config_context(skip_parameter_validation=True):
                classifier.fit(table, labels, sample_weight=weights, check_input=False)
            return from_scikit_learn(classifier)

        return build

    def in_bounds(
        self, features: np.ndarray, signal_lengths: np.ndarray, reference_lengths: np.ndarray
    ) -> np.ndarray:
        times = features[:, START]
        return (times >= 0) & (times < signal_lengths[0])


def from_scikit_learn(classifier: DecisionTreeClassifier) -> Trees:
    """A fitted scikit-learn tree in our layout."""
    tree = classifier.tree_
    n_nodes = tree.node_count
    internal = np.flatnonzero(tree.children_left >= 0)
    left = tree.children_left[internal]
    right = tree.children_right[internal]

    weighted_impurity = tree.impurity * tree.weighted_n_node_samples
    gains = np.zeros(n_nodes)
    gains[internal] = (
        weighted_impurity[internal] - weighted_impurity[left] - weighted_impurity[right]
    )

    # Our order is the root, and then each pair of children. Our node i is their node order[i].
    order = np.zeros(n_nodes, int)
    order[1::2] = left
    order[2::2] = right
    first_children = np.full(n_nodes, -1)
    first_children[internal] = np.arange(1, n_nodes, 2)
    children = first_children[order]

    features = np.zeros((n_nodes, PointSplitter.n_columns), np.int32)
    features[:, START] = tree.feature[order]
    return Trees.from_nodes(
        children=children,
        features=features,
        thresholds=tree.threshold[order],
        gains=gains[order],
        leaf_counts=tree.value[order[children < 0], 0],
    )
