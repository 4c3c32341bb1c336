"""Forests that split on single time points. scikit-learn grows their trees."""

from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from fusiongaf.forest.compiling import Array, kernel
from fusiongaf.forest.kind import Grower, Kind
from fusiongaf.forest.series import Inputs, Lines
from fusiongaf.forest.trees import MEASURE, START, Trees


@kernel(MEASURE)
def point(line: Array, test: Array, bank: Array, bank_lengths: Array, threshold: float, work: Array) -> float:
    return line[test[START]]


@dataclass(frozen=True)
class Points(Kind):
    splitter: str
    max_features: str | int | None

    measure = point
    columns = 2

    def lines(self, inputs: Inputs) -> Lines:
        """One line: every channel stretched to the training length, the true length, and the class vectors."""
        series, lengths, count = inputs.series, inputs.lengths[:, None], len(inputs.lengths)
        if (lengths != inputs.span).any():
            times = np.rint(np.linspace(0, 1, inputs.span) * (lengths - 1)).astype(np.intp)
            series = np.take_along_axis(series, times[:, None], axis=2)
        vectors = [] if inputs.vectors is None else [inputs.vectors]
        table = np.concatenate([series.reshape(count, -1), lengths, *vectors], axis=1, dtype=np.float32)
        return Lines.join((table[:, None], np.full(count, table.shape[1])))

    def grower(self, lines: Lines, labels: np.ndarray, n_shapelets: int) -> Grower:
        table = np.asfortranarray(lines.values[:, 0, : lines.lengths[0, 0]])

        def grow(weights: np.ndarray, random: np.random.Generator) -> Trees:
            state = np.random.RandomState(random.bit_generator)
            tree = DecisionTreeClassifier(splitter=self.splitter, max_features=self.max_features, random_state=state)
            with config_context(skip_parameter_validation=True):
                return converted(tree.fit(table, labels, weights, check_input=False))

        return grow

    def sound(self, tests: np.ndarray, lengths: np.ndarray, bank_lengths: np.ndarray) -> np.ndarray:
        return (tests[:, START] >= 0) & (tests[:, START] < lengths[0])


def converted(fitted: DecisionTreeClassifier) -> Trees:
    """A scikit-learn tree, with each pair of children brought together."""
    tree = fitted.tree_
    inner = np.flatnonzero(tree.children_left >= 0)
    left, right = tree.children_left[inner], tree.children_right[inner]
    order, children, gains = np.zeros(tree.node_count, int), np.full(tree.node_count, -1), np.zeros(tree.node_count)
    order[1::2], order[2::2], children[inner] = left, right, np.arange(1, tree.node_count, 2)
    impurity = tree.impurity * tree.weighted_n_node_samples
    gains[inner] = impurity[inner] - impurity[left] - impurity[right]
    children, tests = children[order], np.zeros((tree.node_count, 2), np.int32)
    tests[:, START] = tree.feature[order]
    return Trees.single(children, tests, tree.threshold[order], gains[order], tree.value[order[children < 0], 0])
