"""What one kind of forest must define. Fitting, voting and saving are common to all kinds."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, TypeAlias

import numpy as np

from fusiongaf.forest.compiling import Kernel
from fusiongaf.forest.inputs import LayerInput, Signals
from fusiongaf.forest.trees import LENGTH, SOURCE_LENGTH, START, Trees

TreeBuilder: TypeAlias = Callable[[np.ndarray, np.random.Generator, np.ndarray], Trees]
"""Builds one tree from each series' sample weight, a random generator and a flag to give up."""


class Splitter(ABC):
    """The signals that a kind of forest reads, and the features on which its nodes split.

    Attributes:
        compute_feature: A kernel with the signature `trees.FEATURE_FUNCTION`.
        n_columns: The fewest integers in the row that describes a feature.
        reference_columns: The columns of that row that hold an index of a reference, or -1.
        multiway: Whether a node has a child for each of those references, and no threshold.
    """

    compute_feature: ClassVar[Kernel]
    n_columns: ClassVar[int]
    reference_columns: ClassVar[slice] = slice(0)
    multiway: ClassVar[bool] = False

    @abstractmethod
    def signals(self, inputs: LayerInput) -> Signals:
        """The signals that the features read."""

    @abstractmethod
    def tree_builder(self, signals: Signals, labels: np.ndarray, n_shapelets: int) -> TreeBuilder:
        """A function that builds one tree on these series. Several threads may call it at once."""

    @abstractmethod
    def in_bounds(
        self, features: np.ndarray, signal_lengths: np.ndarray, reference_lengths: np.ndarray
    ) -> np.ndarray:
        """Which features from a model file stay inside the arrays that they read.

        `signal_lengths` are those of one series of the training length.
        """


def lies_inside(features: np.ndarray, source_lengths: np.ndarray) -> np.ndarray:
    """Which intervals or shapelets were drawn in signals of these lengths, and lie inside them."""
    starts = features[:, START]
    lengths = features[:, LENGTH]
    inside = (starts >= 0) & (lengths > 0) & (starts + lengths <= source_lengths)
    return inside & (features[:, SOURCE_LENGTH] == source_lengths)
