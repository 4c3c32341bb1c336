"""What one kind of forest must say for itself. Building, voting, saving and checking are common to all."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, TypeAlias

import numpy as np

from fusiongaf.forest.compiling import Kernel
from fusiongaf.forest.series import Inputs, Lines
from fusiongaf.forest.trees import Trees

Grower: TypeAlias = Callable[[np.ndarray, np.random.Generator], Trees]
"""From each series' weight to one tree."""


class Kind(ABC):
    measure: ClassVar[Kernel]
    columns: ClassVar[int] = 5
    """The fewest columns in a test."""
    sources: ClassVar[slice] = slice(0)
    """The columns of a test that name lines in the bank. -1 names none."""
    branches: ClassVar[bool] = False
    """Whether a node has a child for each of those lines, and no threshold."""

    @abstractmethod
    def lines(self, inputs: Inputs) -> Lines:
        """What its tests read."""

    @abstractmethod
    def grower(self, lines: Lines, labels: np.ndarray, n_shapelets: int) -> Grower: ...

    @abstractmethod
    def sound(self, tests: np.ndarray, lengths: np.ndarray, bank_lengths: np.ndarray) -> np.ndarray:
        """Which tests from a file stay inside their arrays, given the `lengths` of one series' lines."""
