"""A forest of any kind: fitting its trees on threads, and counting their votes."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from fusiongaf.forest.inputs import LayerInput, Signals
from fusiongaf.forest.intervals import IntervalSplitter
from fusiongaf.forest.points import PointSplitter
from fusiongaf.forest.proximity import ProximitySplitter
from fusiongaf.forest.shapelets import ShapeletSplitter
from fusiongaf.forest.splitter import Splitter
from fusiongaf.forest.trees import Trees, add_votes, make_workspace

Item = TypeVar("Item")
Result = TypeVar("Result")

SPLITTERS: dict[str, Splitter] = {
    "rf": PointSplitter(splitter="best", max_features="sqrt"),
    "crf": PointSplitter(splitter="random", max_features=1),
    "bagged": PointSplitter(splitter="best", max_features=None),
    "extra": PointSplitter(splitter="random", max_features="sqrt"),
    "rsf": ShapeletSplitter(),
    "drcif": IntervalSplitter(),
    "pf": ProximitySplitter(),
}
"""Every kind of forest, by the name that users and model files give it."""

_MAX_VOTE_BATCH = 256


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Iterator[Result]:
    """`map` on threads, with the results in order.

    joblib would poll for results every 10 ms, which is longer than most predictions take.
    """
    if n_threads == 1:
        yield from map(function, items)
    else:
        with ThreadPoolExecutor(n_threads) as pool:
            yield from pool.map(function, items)


@dataclass(frozen=True)
class ForestConfig:
    """How every forest of a model is fitted. `on_tree` is called after each tree."""

    n_estimators: int
    n_shapelets: int = 15
    bootstrap: bool = True
    n_threads: int = 1
    on_tree: Callable[[], object] = lambda: None


@dataclass(frozen=True, eq=False)
class Forest:
    """A fitted forest.

    Attributes:
        name: Its key in `SPLITTERS`.
        trees: Its trees.
        references: The training signals that its shapelets or exemplars come from, a row each.
        reference_lengths: Their lengths.
    """

    name: str
    trees: Trees
    references: np.ndarray
    reference_lengths: np.ndarray

    @property
    def splitter(self) -> Splitter:
        return SPLITTERS[self.name]

    @classmethod
    def fit(
        cls,
        name: str,
        inputs: LayerInput,
        labels: np.ndarray,
        config: ForestConfig,
        rng: np.random.Generator,
    ) -> tuple[Self, np.ndarray]:
        """The fitted forest, and the out-of-bag class vectors of its training series."""
        splitter = SPLITTERS[name]
        signals = splitter.signals(inputs)
        trees, out_of_bag = _fit_trees(splitter, signals, labels, config, rng)

        # Keep only the training signals that some node refers to, and renumber them in place.
        indices = trees.features[:, splitter.reference_columns]
        is_reference = (trees.children >= 0)[:, None] & (indices >= 0)
        used, new_indices = np.unique(indices[is_reference], return_inverse=True)
        indices[is_reference] = new_indices
        all_signals, all_lengths = signals.flatten()

        forest = cls(name, trees, references=all_signals[used], reference_lengths=all_lengths[used])
        return forest, forest._out_of_bag_proba(signals, out_of_bag, config.n_threads)

    def predict_proba(self, inputs: LayerInput) -> np.ndarray:
        """Each series' class vector, (N, classes): the mean of the leaves that it reaches."""
        n_trees = len(self.trees.roots)
        every_tree = np.ones((len(inputs.lengths), n_trees), bool)
        return self._count_votes(self.splitter.signals(inputs), every_tree) / n_trees

    def _out_of_bag_proba(
        self, signals: Signals, out_of_bag: np.ndarray, n_threads: int
    ) -> np.ndarray:
        """Each series' class vector from the trees that did not see it, or uniform if all did."""
        n_series = len(out_of_bag)
        batch_size = min(_MAX_VOTE_BATCH, math.ceil(n_series / n_threads))
        batches = [slice(start, start + batch_size) for start in range(0, n_series, batch_size)]

        def count_batch(rows: slice) -> np.ndarray:
            return self._count_votes(signals[rows], out_of_bag[rows])

        votes = np.concatenate(list(thread_map(count_batch, batches, n_threads)))
        n_voters = out_of_bag.sum(axis=1, keepdims=True)
        return np.where(n_voters > 0, votes / np.maximum(n_voters, 1), 1 / self.trees.n_classes)

    def _count_votes(self, signals: Signals, may_vote: np.ndarray) -> np.ndarray:
        """The sum of each series' leaves over the trees that `may_vote` (N, trees) allows."""
        votes = np.zeros((len(may_vote), self.trees.n_classes))
        longest = max(signals.values.shape[2], self.references.shape[1])
        add_votes(
            compute_feature=self.splitter.compute_feature.address,
            signals=signals.values,
            signal_lengths=signals.lengths,
            references=self.references,
            reference_lengths=self.reference_lengths,
            roots=self.trees.roots,
            children=self.trees.children,
            features=self.trees.features,
            thresholds=self.trees.thresholds,
            mixed_leaves=self.trees.mixed_leaves,
            may_vote=may_vote,
            workspace=make_workspace(longest),
            votes=votes,
        )
        return votes


def _fit_trees(
    splitter: Splitter,
    signals: Signals,
    labels: np.ndarray,
    config: ForestConfig,
    rng: np.random.Generator,
) -> tuple[Trees, np.ndarray]:
    """The trees, and a mask (N, trees) of the series that each tree did not see."""
    n_series = len(labels)
    build_tree = splitter.tree_builder(signals, labels, config.n_shapelets)

    def fit_tree(tree_rng: np.random.Generator) -> tuple[Trees, np.ndarray]:
        if config.bootstrap:
            sample = tree_rng.integers(n_series, size=n_series)
        else:
            sample = np.arange(n_series)
        weights = np.bincount(sample, minlength=n_series)
        return build_tree(weights, tree_rng), weights == 0

    # With a generator for each tree, the result does not depend on the number of threads.
    tree_rngs = rng.spawn(config.n_estimators)
    trees = []
    out_of_bag = np.empty((n_series, config.n_estimators), bool)
    with warnings.catch_warnings():
        # With many small classes, scikit-learn would give this warning once for every tree.
        warnings.filterwarnings("ignore", "The number of unique classes is greater")
        for index, (tree, unseen) in enumerate(thread_map(fit_tree, tree_rngs, config.n_threads)):
            trees.append(tree)
            out_of_bag[:, index] = unseen
            config.on_tree()
    return Trees.concatenate(trees), out_of_bag
