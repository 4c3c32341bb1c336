"""A forest of any kind: growing it on threads, its votes, and its arrays in a model file."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from fusiongaf.forest.intervals import Intervals
from fusiongaf.forest.kind import Kind
from fusiongaf.forest.points import Points
from fusiongaf.forest.proximity import Proximity
from fusiongaf.forest.series import Inputs, Lines
from fusiongaf.forest.shapelets import Shapelets
from fusiongaf.forest.trees import LINE, Trees, walk, workspace
from fusiongaf.storage import Arrays

Item = TypeVar("Item")
Result = TypeVar("Result")

KINDS: dict[str, Kind] = {
    "rf": Points("best", "sqrt"),
    "crf": Points("random", 1),
    "bagged": Points("best", None),
    "extra": Points("random", "sqrt"),
    "rsf": Shapelets(),
    "drcif": Intervals(),
    "pf": Proximity(),
}
_STORED = {
    **{"roots": (np.int32, 1), "children": (np.int32, 1), "tests": (np.int32, 2), "thresholds": (np.float64, 1)},
    **{"gains": (np.float32, 1), "mixtures": (np.float64, 2), "bank": (np.float32, 2), "bank_lengths": (np.int32, 1)},
}


def in_threads(job: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """`map`, in order. joblib's threads would poll for results every 10 ms, which is longer than most predictions."""
    if threads == 1:
        yield from map(job, items)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(job, items)


@dataclass(frozen=True)
class Growth:
    """How every forest of a model is grown."""

    n_estimators: int
    n_shapelets: int = 15
    bootstrap: bool = True
    threads: int = 1
    on_tree: Callable[[], object] = lambda: None


@dataclass(frozen=True, eq=False)
class Forest:
    name: str
    trees: Trees
    bank: np.ndarray
    """The training lines that its shapelets or exemplars come from."""
    bank_lengths: np.ndarray

    @classmethod
    def grow(
        cls, name: str, inputs: Inputs, labels: np.ndarray, growth: Growth, random: np.random.Generator
    ) -> tuple[Self, np.ndarray]:
        """The forest, and each series' class vector from the trees that never saw it: uniform, if all did."""
        kind, count, classes = KINDS[name], len(labels), labels.max() + 1
        lines = kind.lines(inputs)
        grower = kind.grower(lines, labels, growth.n_shapelets)

        def grow_tree(random: np.random.Generator) -> tuple[Trees, np.ndarray]:
            drawn = random.integers(count, size=count) if growth.bootstrap else np.arange(count)
            weights = np.bincount(drawn, minlength=count)
            return grower(weights, random), weights == 0

        singles: list[Trees] = []
        unseen = np.empty((count, growth.n_estimators), bool)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes is greater")  # once for every tree
            for tree, left_out in in_threads(grow_tree, random.spawn(growth.n_estimators), growth.threads):
                unseen[:, len(singles)] = left_out
                singles.append(tree)
                growth.on_tree()

        trees = Trees.join(singles)
        sources = trees.tests[:, kind.sources]
        named = (trees.children >= 0)[:, None] & (sources >= 0)
        used, sources[named] = np.unique(sources[named], return_inverse=True)
        forest = cls(name, trees, *(part[used] for part in lines.flat()))

        def vote(rows: slice) -> np.ndarray:
            return forest._votes(Lines(lines.values[rows], lines.lengths[rows]), unseen[rows])

        step = min(256, -(-count // growth.threads))
        parts = [slice(start, start + step) for start in range(0, count, step)]
        votes, voters = np.concatenate(list(in_threads(vote, parts, growth.threads))), unseen.sum(axis=1, keepdims=True)
        return forest, np.where(voters, votes / np.maximum(voters, 1), 1 / classes)

    def vectors(self, inputs: Inputs) -> np.ndarray:
        """Each series' class vector, (N, classes): the mean of its leaves."""
        voters = np.ones((len(inputs.lengths), len(self.trees.roots)), bool)
        return self._votes(KINDS[self.name].lines(inputs), voters) / len(self.trees.roots)

    def _votes(self, lines: Lines, voters: np.ndarray) -> np.ndarray:
        trees = self.trees
        votes = np.zeros((len(voters), trees.mixtures.shape[1]))
        walk(
            *(KINDS[self.name].measure, lines.values, lines.lengths, self.bank, self.bank_lengths),
            *(trees.roots, trees.children, trees.tests, trees.thresholds, trees.mixtures),
            *(voters, workspace(max(lines.values.shape[2], self.bank.shape[1])), votes),
        )
        return votes

    def arrays(self) -> Arrays:
        return vars(self.trees) | {"bank": self.bank, "bank_lengths": self.bank_lengths}

    @classmethod
    def restore(cls, name: str, arrays: Arrays, example: Inputs, classes: int) -> Self:
        """Undo `arrays`. Compiled code checks no bounds, so every index is checked here, against one series' input."""
        for part, form in _STORED.items():
            require(part in arrays and (arrays[part].dtype, arrays[part].ndim) == form, f"{part} has the wrong type")
        *parts, bank, bank_lengths = (arrays[part] for part in _STORED)
        trees, kind = Trees(*parts), KINDS[name]
        size, inner = len(trees.children), np.flatnonzero(trees.children >= 0)
        require(
            len(trees.tests) == len(trees.thresholds) == len(trees.gains) == size
            and trees.tests.shape[1] >= kind.columns
            and trees.mixtures.shape[1] == classes
            and len(bank) == len(bank_lengths)
            and len(trees.roots) > 0,
            "its arrays differ in size",
        )
        tests, thresholds = trees.tests[inner].astype(np.int64), trees.thresholds[inner]
        sources, lengths = tests[:, kind.sources], kind.lines(example).lengths[0]
        widths = (sources >= 0).sum(axis=1) if kind.branches else 2
        require(_within(trees.roots, 0, size), "a root is out of range")
        require(_within(trees.children[inner], inner + 1, size - widths + 1), "a child is out of range")
        require(_within(trees.children, -classes - len(trees.mixtures), size), "a leaf is out of range")
        require(np.all(thresholds == np.inf if kind.branches else np.isfinite(thresholds)), "a threshold is invalid")
        require(np.all((trees.mixtures >= 0) & (trees.mixtures <= 1)), "a leaf's shares are invalid")
        require(
            _within(tests[:, LINE], 0, len(lengths))
            and _within(bank_lengths, 0, bank.shape[1] + 1)
            and _within(sources, -1, len(bank))
            and _within(sources[:, :1], 0, len(bank))
            and kind.sound(tests, lengths, bank_lengths).all(),
            "a test is out of range",
        )
        return cls(name, trees, bank, bank_lengths)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(f"the model's forest is damaged: {fault}.")


def _within(values: np.ndarray, low: np.ndarray | int, stop: np.ndarray | int) -> bool:
    return bool(((values >= low) & (values < stop)).all())
