"""What a search ranges over, and what it finds at one point."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

Point: TypeAlias = dict[str, int]
"""The size, and for each other parameter the position of its value among the choices."""

USUAL_CHOICES: dict[str, list[Any]] = {
    "fields": [some for count in (3, 2, 1) for some in itertools.combinations(("gasf", "gadf", "rp"), count)],
    "dimension": [1, 2, 3, 4],
    "time_delay": [1, 2, 4, 8],
    "threshold": [None, "point", "distance"],
}


@dataclass(frozen=True)
class Trial:
    point: Point
    scores: list[float]
    """One for each fold, and none if the trial failed."""
    loss: float | None
    """The held-out log loss, or the like, which breaks ties."""
    seconds: float
    error: str | None = None

    @property
    def score(self) -> float:
        return float(np.mean(self.scores)) if self.scores else math.nan

    @property
    def rank(self) -> tuple[float, float, int]:
        """The best trial has the least."""
        if self.error:
            return math.inf, math.inf, self.point["size"]
        return -float(f"{self.score:.12g}"), math.inf if self.loss is None else self.loss, self.point["size"]


@dataclass(frozen=True)
class Space:
    low: int
    high: int
    choices: dict[str, list[Any]]
    prefix: str
    """Where the parameters sit in the estimator: "", or a pipeline's "step__"."""

    @classmethod
    def of(cls, estimator: Any, bounds: Any, also: Sequence[str] | Mapping[str, Sequence[Any]]) -> "Space":
        ends = list(bounds) if np.ndim(bounds) == 1 else []
        if len(ends) != 2 or not all(isinstance(end, Integral) for end in ends) or not 1 <= ends[0] <= ends[1]:
            raise ValueError(f"bounds must be two whole sizes, (low, high), with 1 <= low <= high; got {bounds!r}.")
        params = estimator.get_params()
        found = ["size"] if "size" in params else [name for name in params if name.endswith("__size")]
        if len(found) != 1:
            raise ValueError(f"the estimator must have one parameter named size; {estimator!r} has {len(found)}.")
        prefix, choices = found[0].removesuffix("size"), {}
        for name in [also] if isinstance(also, str) else also:
            if name == "size" or prefix + name not in params:
                raise ValueError(f"also= names {name!r}, which is not another parameter beside {found[0]}.")
            values = also[name] if isinstance(also, Mapping) else USUAL_CHOICES.get(name)
            if values is None or isinstance(values, str) or len(values) < 2:
                raise ValueError(f"give two or more values to try, as in also={{{name!r}: [first, second]}}.")
            choices[name] = [value.item() if isinstance(value, np.generic) else value for value in values]
        return cls(int(ends[0]), int(ends[1]), choices, prefix)

    @property
    def count(self) -> int:
        return (self.high - self.low + 1) * math.prod(map(len, self.choices.values()))

    def points(self) -> Iterator[Point]:
        positions = itertools.product(range(self.low, self.high + 1), *map(range, map(len, self.choices.values())))
        return (dict(zip(["size", *self.choices], position, strict=True)) for position in positions)

    def values(self, point: Point) -> dict[str, Any]:
        return {"size": point["size"]} | {name: choices[point[name]] for name, choices in self.choices.items()}

    def params(self, point: Point) -> dict[str, Any]:
        """For the estimator's `set_params`."""
        return {self.prefix + name: value for name, value in self.values(point).items()}

    def describe(self, point: Point) -> str:
        return ", ".join(f"{name} {as_text(value)}" for name, value in self.values(point).items())

    def nearest(self, params: Mapping[str, Any]) -> Point:
        """The point at an estimator's own parameters, or as near as the space allows."""
        size = params[self.prefix + "size"]
        point = {"size": self.high if size is None else min(max(int(size), self.low), self.high)}
        for name, choices in self.choices.items():
            value = params[self.prefix + name]
            point[name] = choices.index(value) if value in choices else 0
        return point


def as_text(value: Any) -> str:
    return "+".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
