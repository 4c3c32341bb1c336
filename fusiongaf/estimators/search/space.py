"""The search space, and the result of a trial at one of its points."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from fusiongaf.options.checks import check_int, must_be
from fusiongaf.options.imaging import DEFAULTS
from fusiongaf.options.messages import Message, Option

Point: TypeAlias = dict[str, int]
"""The size, and for each other parameter the position of its value among the choices."""


def _subsets(items: Sequence[str]) -> list[tuple[str, ...]]:
    """Every subset but the empty one, largest first."""
    counts = range(len(items), 0, -1)
    return [subset for count in counts for subset in itertools.combinations(items, count)]


# Stores hold positions in these lists, so a change here would bar unfinished searches.
DEFAULT_CHOICES: dict[str, list[Any]] = {
    "fields": _subsets(DEFAULTS["fields"]),
    "dimension": [1, 2, 3, 4],
    "time_delay": [1, 2, 4, 8],
    "threshold": [None, "point", "distance"],
}


@dataclass(frozen=True)
class Trial:
    """The result of one trial.

    Attributes:
        point: Where in the space it ran.
        scores: One for each fold, and none if the trial failed.
        loss: The held-out log loss, which breaks ties; or None.
        seconds: How long it took.
        error: Why it failed, or None.
    """

    point: Point
    scores: list[float]
    loss: float | None
    seconds: float
    error: str | None = None

    @classmethod
    def failed(cls, point: Point, error: BaseException, seconds: float) -> Self:
        cause = f"{type(error).__name__}: {error}"
        return cls(point, scores=[], loss=None, seconds=seconds, error=cause)

    @property
    def score(self) -> float:
        return float(np.mean(self.scores)) if self.scores else math.nan

    def sort_key(self) -> tuple[float, float, int]:
        """Sorts the best trial first: by score, then by loss, then by size."""
        size = self.point["size"]
        if self.error:
            return math.inf, math.inf, size
        # Means that differ only by rounding error count as equal.
        score = float(f"{self.score:.12g}")
        loss = math.inf if self.loss is None else self.loss
        return -score, loss, size


@dataclass(frozen=True)
class SearchSpace:
    """A range of sizes, and the values to try for any other parameters.

    Attributes:
        low: The smallest size.
        high: The largest size.
        choices: Each other parameter's values.
        prefix: Where the parameters are in the estimator: "", or a pipeline's "step__".
    """

    low: int
    high: int
    choices: dict[str, list[Any]]
    prefix: str

    @classmethod
    def from_options(
        cls, estimator: Any, bounds: Any, also: Sequence[str] | Mapping[str, Sequence[Any]]
    ) -> Self:
        """The space that `SizeSearch`'s arguments describe."""
        if np.ndim(bounds) != 1 or len(bounds) != 2:
            raise ValueError(must_be("bounds", "two sizes, the smallest and the largest", bounds))
        low = check_int("bounds", bounds[0])
        high = check_int("bounds", bounds[1])
        if high < low:
            problem = " takes the smallest size first. Pass "
            ordered = Option("bounds", (high, low))
            raise ValueError(Message(Option("bounds", bare=True), problem, ordered, "."))
        prefix = _find_size_prefix(estimator)

        params = estimator.get_params()
        names = [also] if isinstance(also, str) else also
        choices = {}
        for name in names:
            if name == "size" or prefix + name not in params:
                fault = f" names {name!r}, which is not another parameter beside {prefix}size."
                raise ValueError(Message(Option("also"), fault))
            values = also[name] if isinstance(also, Mapping) else DEFAULT_CHOICES.get(name)
            choices[name] = _check_values(name, values)
        return cls(low=low, high=high, choices=choices, prefix=prefix)

    @property
    def n_points(self) -> int:
        n_sizes = self.high - self.low + 1
        return n_sizes * math.prod(len(values) for values in self.choices.values())

    def points(self) -> Iterator[Point]:
        names = ["size", *self.choices]
        sizes = range(self.low, self.high + 1)
        positions = [range(len(values)) for values in self.choices.values()]
        for combination in itertools.product(sizes, *positions):
            yield dict(zip(names, combination, strict=True))

    def values(self, point: Point) -> dict[str, Any]:
        """Each parameter's value at the point."""
        others = {name: values[point[name]] for name, values in self.choices.items()}
        return {"size": point["size"]} | others

    def params(self, point: Point) -> dict[str, Any]:
        """The same values, under the names that the estimator's `set_params` takes."""
        return {self.prefix + name: value for name, value in self.values(point).items()}

    def describe(self, point: Point) -> str:
        return ", ".join(f"{name} {as_text(value)}" for name, value in self.values(point).items())

    def nearest(self, values: Mapping[str, Any]) -> Point:
        """The point with these values, or as near to them as the space allows."""
        size = self.high if values["size"] is None else int(values["size"])
        point = {"size": min(max(size, self.low), self.high)}
        for name, choices in self.choices.items():
            value = values[name]
            point[name] = choices.index(value) if value in choices else 0
        return point


def as_text(value: Any) -> str:
    """A parameter's value for a table or a sentence, such as gasf+rp."""
    if isinstance(value, tuple | list):
        return "+".join(str(item) for item in value)
    return str(value)


def are_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def _find_size_prefix(estimator: Any) -> str:
    params = estimator.get_params()
    if "size" in params:
        return ""
    nested = [name for name in params if name.endswith("__size")]
    if len(nested) != 1:
        raise ValueError(
            f"the estimator must have one parameter named size; {estimator!r} has {len(nested)}."
        )
    return nested[0].removesuffix("size")


def _check_values(name: str, values: Sequence[Any] | None) -> list[Any]:
    if values is None or isinstance(values, str) or len(values) < 2:
        raise ValueError(
            Message(
                Option("also"),
                f" has values of its own for {', '.join(DEFAULT_CHOICES)}. In Python, give two "
                f"or more values to try for {name}, as in {{{name!r}: [first, second]}}.",
            )
        )
    return [value.item() if isinstance(value, np.generic) else value for value in values]
