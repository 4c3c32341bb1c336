"""The imaging options: checked once, then carried as one frozen record."""

import functools
import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import torch

PAINTED = ("gasf", "gadf", "rp")  # the fields that the kernels paint
FIELDS = (*PAINTED, "mtf")
NORMS = ("l1", "l2", "linf")
RULES = ("raw", "normalized", "fixed", "point", "distance")
DTYPES = (torch.float32, torch.bfloat16, torch.float16, torch.float64)
FULL_RESOLUTION = 0


class Request(NamedTuple):
    """Scalars only, so that it hashes, and crosses the dispatcher as the operator's arguments."""

    size: int
    fields: str  # comma-separated, in channel order
    dimension: int
    time_delay: int
    norm: str
    rule: str  # how a distance becomes a pixel: one of RULES
    level: float  # ε for "fixed"; the percentage for "point" and "distance"
    floor: float  # sample_range
    ceiling: float
    paa: bool
    dtype: torch.dtype
    channels_last: bool
    # For a lone recurrence plot:
    split: int = 0  # if not 0, rows come from the samples before this one and columns from the rest ...
    width: int = 0  # ... and there are this many columns
    corners: bool = False  # paint, in place of each pixel, the 2 x 2 that it would blend; size counts those

    @property
    def columns(self) -> int:
        return self.width if self.split else self.size

    @property
    def field_count(self) -> int:
        return self.fields.count(",") + 1

    @property
    def planes(self) -> tuple[int, ...]:
        """Where GASF, GADF and RP stand among a series' channels, or -1."""
        names = self.fields.split(",")
        return tuple(names.index(field) if field in names else -1 for field in PAINTED)

    @property
    def has_angles(self) -> bool:
        return "gasf" in self.fields or "gadf" in self.fields

    @property
    def has_plot(self) -> bool:
        return "rp" in self.fields

    @property
    def binary(self) -> bool:
        return self.rule not in ("raw", "normalized")

    @property
    def reach(self) -> int:
        """Samples from a state's first component to its last."""
        return (self.dimension - 1) * self.time_delay

    @property
    def shortest(self) -> int:
        """The fewest samples that a series may have."""
        shortest = (self.dimension - 1) * self.time_delay + (max(self.size, 2) if self.paa else 2)
        return max(shortest, self.size) if "mtf" in self.fields else shortest

    @property
    def diameter(self) -> float:
        """The largest distance between two states of a series whose range is 1."""
        return {"l1": float(self.dimension), "l2": math.sqrt(self.dimension), "linf": 1.0}[self.norm]

    @property
    def memory_format(self) -> torch.memory_format:
        return torch.channels_last if self.channels_last else torch.contiguous_format


def check_count(name: str, value: Any, least: int = 1) -> Any:
    if isinstance(value, bool) or not isinstance(value, (Integral, torch.SymInt)):
        raise TypeError(f"{name} must be a whole number, got {value!r}.")
    if value < least or not value < 2**31:
        raise ValueError(f"{name} must be at least {least} and under 2**31, got {value}.")
    return int(value) if isinstance(value, np.integer) else value


def _number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    if not isinstance(value, type(choices[0])) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def pair(name: str, value: Any) -> tuple[Any, Any]:
    if isinstance(value, (str, set, dict)) or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0:
        raise TypeError(f"{name} must be a pair (low, high), got {value!r}.")
    if len(value) != 2:
        raise ValueError(f"{name} must be a pair (low, high), got {len(value)} items.")
    return value[0], value[1]


def _fields(fields: Any) -> tuple[str, ...]:
    if not isinstance(fields, (str, tuple, list)):
        raise TypeError(f"fields must be a name, or a tuple or list of names, from {FIELDS}; got {fields!r}.")
    names = (fields,) if isinstance(fields, str) else tuple(fields)
    for name in names:
        check_choice("each of fields", name, FIELDS)
    if not names or len(set(names)) < len(names):
        raise ValueError(f"fields must name one or more of {FIELDS}, each once; got {fields!r}.")
    return names


def _rule(threshold: Any, percentage: Any, normalize: Any) -> tuple[str, float]:
    if not 0 <= _number("percentage", percentage) <= 100:
        raise ValueError(f"percentage must be from 0 to 100, got {percentage}.")
    if not isinstance(normalize, (bool, np.bool_)):
        raise TypeError(f"normalize must be True or False, got {normalize!r}.")
    if threshold is None:
        return "normalized" if normalize else "raw", 0.0
    if isinstance(threshold, str):
        if threshold in ("point", "distance"):
            return threshold, float(percentage)
    elif 0 <= _number("threshold", threshold) < math.inf:
        return "fixed", float(threshold)
    raise ValueError(f"threshold must be None, 'point', 'distance' or a finite number from 0 up; got {threshold!r}.")


def _check(
    size: Any,
    fields: Any,
    dimension: Any,
    time_delay: Any,
    norm: Any,
    threshold: Any,
    percentage: Any,
    normalize: Any,
    sample_range: Any,
    resize: Any,
    dtype: Any,
    memory_format: Any,
) -> Request:
    size = FULL_RESOLUTION if size is None else check_count("size", size)
    names = _fields(fields)
    dimension, time_delay = check_count("dimension", dimension), check_count("time_delay", time_delay)
    check_choice("norm", norm, NORMS)
    rule, level = _rule(threshold, percentage, normalize)
    floor, ceiling = (_number("each end of sample_range", end) for end in pair("sample_range", sample_range))
    if not -1 <= floor < ceiling <= 1:
        raise ValueError(f"sample_range must be (low, high) with -1 <= low < high <= 1, got {sample_range!r}.")
    check_choice("resize", resize, ("bilinear", "paa"))
    check_choice("dtype", dtype, DTYPES)
    check_choice("memory_format", memory_format, (torch.contiguous_format, torch.channels_last))

    # Options with no effect take one value, so that equal work shares one compiled kernel.
    if "rp" not in names:
        dimension, rule, level = 1, "raw", 0.0
    if names == ("mtf",):
        resize = "bilinear"
    if dimension == 1:
        time_delay, norm = 1, "linf"
    paa, channels_last = resize == "paa", memory_format == torch.channels_last
    return Request(
        size, ",".join(names), dimension, time_delay, norm, rule, level, floor, ceiling, paa, dtype, channels_last
    )


_remembered = functools.lru_cache(maxsize=256, typed=True)(_check)


def parse(*options: Any) -> Request:
    """Takes the options in `_check`'s order. Checking costs a tenth of a small call, so the answers are remembered."""
    if not torch.compiler.is_compiling():
        try:
            return _remembered(*options)
        except TypeError:  # an unhashable option, or a bad one, which is raised again below
            pass
    return _check(*options)
