"""A forest of any kind: fitting its trees on threads, and counting their votes."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fusiongaf.data.dataset import chunk_slices
from fusiongaf.forest.inputs import LayerInput, Signals
from fusiongaf.forest.intervals import IntervalSplitter
from fusiongaf.forest.points import PointSplitter
from fusiongaf.forest.proximity import ProximitySplitter
from fusiongaf.forest.sampling import Sampler
from fusiongaf.forest.shapelets import ShapeletSplitter
from fusiongaf.forest.splitter import Splitter
from fusiongaf.forest.trees import Trees, add_votes, make_workspace
from fusiongaf.forest.workers import Workers, make_flag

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


@dataclass(frozen=True)
class ForestConfig:
    """How every forest of a model is fitted. `on_trees` gets the number of newly fitted trees."""

    n_estimators: int
    n_shapelets: int = 15
    sampler: Sampler = field(default_factory=Sampler)
    workers: Workers = field(default_factory=Workers)
    on_trees: Callable[[int], object] = lambda _: None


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
        signals = _training_signals(splitter, inputs, config.workers)
        trees, out_of_bag = _fit_trees(splitter, signals, labels, config, rng)

        # Keep only the training signals that some node refers to, and renumber them in place.
        indices = trees.features[:, splitter.reference_columns]
        is_reference = (trees.children >= 0)[:, None] & (indices >= 0)
        used, new_indices = np.unique(indices[is_reference], return_inverse=True)
        indices[is_reference] = new_indices
        all_signals, all_lengths = signals.flatten()

        forest = cls(name, trees, references=all_signals[used], reference_lengths=all_lengths[used])
        return forest, forest._out_of_bag_proba(signals, out_of_bag, config.workers)

    def predict_proba(self, inputs: LayerInput) -> np.ndarray:
        """Each series' class vector, (N, classes): the mean of the leaves that it reaches."""
        n_trees = len(self.trees.roots)
        every_tree = np.ones((len(inputs.lengths), n_trees), bool)
        signals = self.splitter.signals(inputs)
        return self._count_votes(signals, every_tree, cancelled=make_flag()) / n_trees

    def _out_of_bag_proba(
        self, signals: Signals, out_of_bag: np.ndarray, workers: Workers
    ) -> np.ndarray:
        """Each series' class vector from the trees that did not see it, or uniform if all did."""
        n_series = len(out_of_bag)
        n_classes = self.trees.n_classes
        if not out_of_bag.any():
            return np.full((n_series, n_classes), 1 / n_classes)
        batch_size = min(_MAX_VOTE_BATCH, math.ceil(n_series / workers.n_threads))
        batches = [slice(start, start + batch_size) for start in range(0, n_series, batch_size)]

        def count_batch(rows: slice) -> np.ndarray:
            return self._count_votes(signals[rows], out_of_bag[rows], workers.cancelled)

        votes = np.concatenate(workers.map(count_batch, batches))
        n_voters = out_of_bag.sum(axis=1, keepdims=True)
        return np.where(n_voters > 0, votes / np.maximum(n_voters, 1), 1 / n_classes)

    def _count_votes(
        self, signals: Signals, may_vote: np.ndarray, cancelled: np.ndarray
    ) -> np.ndarray:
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
            cancelled=cancelled,
            workspace=make_workspace(longest),
            votes=votes,
        )
        return votes


def _training_signals(splitter: Splitter, inputs: LayerInput, workers: Workers) -> Signals:
    """`splitter.signals`, a chunk of series at a time, so that its temporary arrays stay small."""
    chunks = list(chunk_slices(inputs.series.shape))
    if len(chunks) == 1:
        return splitter.signals(inputs)

    # The longest series has the widest signals.
    longest = int(inputs.lengths.argmax())
    _, n_signals, width = splitter.signals(inputs[longest : longest + 1]).values.shape
    n_series = len(inputs.lengths)
    values = np.empty((n_series, n_signals, width), np.float32)
    lengths = np.empty((n_series, n_signals), np.int32)

    def fill(rows: slice) -> None:
        chunk = splitter.signals(inputs[rows])
        values[rows] = np.inf
        values[rows, :, : chunk.values.shape[2]] = chunk.values
        lengths[rows] = chunk.lengths

    workers.map(fill, chunks)
    return Signals(values, lengths)


def _fit_trees(
    splitter: Splitter,
    signals: Signals,
    labels: np.ndarray,
    config: ForestConfig,
    rng: np.random.Generator,
) -> tuple[Trees, np.ndarray]:
    """The trees, and a mask (N, trees) of the series that each tree may vote on."""
    workers = config.workers
    build_tree = workers.run(lambda: splitter.tree_builder(signals, labels, config.n_shapelets))
    # With a generator for each tree, the result does not depend on the number of threads.
    tree_rngs = rng.spawn(config.n_estimators)
    out_of_bag = np.empty((len(labels), config.n_estimators), bool)

    def fit_tree(tree: int) -> Trees:
        weights, may_vote = config.sampler.draw(len(labels), tree, tree_rngs[tree])
        out_of_bag[:, tree] = may_vote
        return build_tree(weights, tree_rngs[tree], workers.cancelled)

    with warnings.catch_warnings():
        # With many small classes, scikit-learn would give this warning once for every tree.
        warnings.filterwarnings("ignore", "The number of unique classes is greater")
        trees = workers.map(fit_tree, range(config.n_estimators), config.on_trees)
    return Trees.concatenate(trees), out_of_bag
