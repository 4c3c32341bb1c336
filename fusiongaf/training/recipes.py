"""The two recipes: what a user leaves open, settled once into a frozen record."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import torch

from fusiongaf.imaging import Fusion
from fusiongaf.training.views import SHORTEST_CROP, VIEWS


class _Defaults(NamedTuple):
    size: int
    steps: int
    paper_rate: float


_MOST_VOTES = 32
_BACKBONE = _Defaults(128, 1500, 1e-4)
_DEFAULTS = {
    "cnn": _Defaults(32, 800, 1e-4),
    "cnn-mha": _Defaults(64, 1500, 5e-4),
    "inception-time": _Defaults(64, 1500, 1e-3),
}


@dataclass(frozen=True)
class Setup:
    """A network, its imaging and its optimiser. Plain values only, so that it can stand in any file."""

    network: str
    n_channels: int
    n_classes: int
    size: int
    recipe: str
    fields: tuple[str, ...]
    dimension: int
    time_delay: int
    threshold: float | str | None
    percentage: float
    resize: str
    sample_range: tuple[float, ...]
    levels: bool
    weigh_channels: bool
    augment: float
    learning_rate: float
    weight_decay: float
    view: str = "whole"
    crop: int | None = None
    votes: int = 1
    warp_share: float = 1.0

    @property
    def tuned(self) -> bool:
        return self.recipe == "tuned"

    @property
    def imaged(self) -> bool:
        return self.network != "inception-time"

    @property
    def planes(self) -> int:
        """The network's input channels."""
        return self.n_channels * (len(self.fields) if self.imaged else 1)

    @property
    def imaging(self) -> dict[str, Any]:
        """The options of `fuse`."""
        names = ("size", "fields", "dimension", "time_delay", "threshold", "percentage", "resize", "sample_range")
        return {name: getattr(self, name) for name in names}

    @property
    def shortest(self) -> int:
        """Shorter series are stretched to this many samples."""
        reach = (self.dimension - 1) * self.time_delay if "rp" in self.fields else 0
        return reach + (self.size if self.resize == "paa" else 2) if self.imaged else 2

    def epochs(self, steps_per_epoch: int) -> int:
        """The default budget. It is counted in steps, so a small set gets many epochs."""
        needed = math.ceil(_DEFAULTS.get(self.network, _BACKBONE).steps / steps_per_epoch)
        if self.tuned:
            return max(needed, min(20, math.ceil(20_000 / steps_per_epoch)))
        return next((epochs for epochs in (20, 50, 100) if epochs >= needed), 200)

    def rate_share(self, step: int, steps: float) -> float:
        """The share of the learning rate at a step: a tenth of the run to warm up, then half a cosine."""
        if not (self.tuned and 0 < steps < math.inf):
            return 1.0
        warm = math.ceil(steps / 10)
        if step < warm:
            return (step + 1) / warm
        return (1 + math.cos(math.pi * min(1, (step + 1 - warm) / (steps + 1 - warm)))) / 2

    def optimizer(self, parameters: Any, **options: Any) -> torch.optim.Optimizer:
        """With no weight decay, AdamW is Adam."""
        options = {"lr": self.learning_rate, "weight_decay": self.weight_decay} | options
        return torch.optim.AdamW(parameters, **options)


def settle(
    network: str,
    n_channels: int,
    n_classes: int,
    size: int | None = None,
    recipe: str = "tuned",
    *,
    length: int | None = None,
    fields: str | Sequence[str] = ("gasf", "gadf", "rp"),
    dimension: int | None = None,
    time_delay: int | None = None,
    threshold: float | str | None = "auto",
    percentage: float = 10,
    resize: str = "bilinear",
    sample_range: tuple[float, float] | None = None,
    levels: bool | None = None,
    weigh_channels: bool = False,
    augment: bool | float | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    view: str = "whole",
    crop: int | None = None,
    votes: int | None = None,
    warp_share: float = 1,
) -> Setup:
    """Check the options, which are `FusionClassifier`'s, and fill in the rest. `length` is a typical series'."""
    if recipe not in ("tuned", "paper"):
        raise ValueError(f"recipe must be 'tuned' or 'paper', got {recipe!r}.")
    if not isinstance(network, str):
        raise TypeError(f"network must be a name, got {network!r}.")
    tuned, single = recipe == "tuned", whole("n_channels", n_channels, 1) == 1
    if network == "auto":
        network = "densenet121" if single else "cnn-mha"
    defaults = _DEFAULTS.get(network, _BACKBONE)
    if threshold == "auto":
        threshold = None if tuned or single else "point"
    if sample_range is None:
        # At ±1 the sines vanish, so a two-valued series and its negative would have the same images.
        sample_range = (-0.95, 0.95) if tuned else (-1, 1)
    size = whole("size", defaults.size if size is None else size, 2)
    crop, votes = _cropping(view, crop, votes, length)
    imaged_length = length or math.inf if crop is None else min(crop, 2 * size)
    dimension, time_delay = _embedding(dimension, time_delay, 4 if single else 2, imaged_length)
    setup = Setup(
        str(network),
        int(n_channels),
        whole("n_classes", n_classes, 2),
        size,
        str(recipe),
        (fields,) if isinstance(fields, str) else tuple(map(str, fields)),
        dimension,
        time_delay,
        threshold.item() if isinstance(threshold, np.generic) else threshold,
        _amount("percentage", percentage, 10),
        str(resize),
        tuple(map(float, sample_range)),
        _switch("levels", tuned if levels is None else levels),
        _switch("weigh_channels", weigh_channels),
        _amount("augment", augment, tuned),
        _amount("learning_rate", learning_rate, 1e-3 if tuned else defaults.paper_rate),
        _amount("weight_decay", weight_decay, 0.05 if tuned else 0),
        str(view),
        crop,
        votes,
        _amount("warp_share", warp_share, 1),
    )
    Fusion(**setup.imaging)  # refuses bad imaging options
    if setup.augment > 5:
        raise ValueError(f"augment is a multiple of the usual warp, at most 5; got {augment!r}.")
    return setup


def _cropping(view: str, crop: int | None, votes: int | None, length: int | None) -> tuple[int | None, int]:
    """By default, as many crops vote as cover a typical series when each overlaps half of the last."""
    if view not in VIEWS:
        raise ValueError(f"view must be one of {', '.join(VIEWS)}, or auto in a FusionClassifier; got {view!r}.")
    if votes is not None:
        whole("votes", votes, 1)
    if view == "whole":
        if crop is not None:
            raise ValueError(f"crop={crop!r} needs view='crops' or view='envelope'.")
        return None, 1
    crop = whole("crop", crop, SHORTEST_CROP)
    if length and crop > length:
        raise ValueError(f"crop={crop} is longer than a typical series, which has {length} samples.")
    return crop, int(votes or min(math.ceil(2 * length / crop) - 1 if length else _MOST_VOTES, _MOST_VOTES))


def _embedding(dimension: int | None, time_delay: int | None, usual_delay: int, length: float) -> tuple[int, int]:
    """The paper's embedding, with whatever was left open shrunk until a state spans at most half of a series."""
    dimensions = (3, 2, 1) if dimension is None else [whole("dimension", dimension, 1)]
    delays = range(usual_delay, 0, -1) if time_delay is None else [whole("time_delay", time_delay, 1)]
    for dimension in dimensions:
        for time_delay in delays:
            if 2 * (dimension - 1) * time_delay < length:
                return dimension, time_delay
    dimension, time_delay = dimensions[-1], delays[-1]
    if length < (needed := (dimension - 1) * time_delay + 2):
        raise ValueError(
            f"series of length {length} are too short for dimension={dimension}, time_delay={time_delay}, "
            f"which need {needed} samples. Lower either one, or leave both at None."
        )
    return dimension, time_delay


def whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")
    return int(value)


def _amount(name: str, value: Any, default: float) -> float:
    if not (value is None or (isinstance(value, Real | np.bool_) and 0 <= float(value) < math.inf)):
        raise ValueError(f"{name} must be a finite number from 0 up, got {value!r}.")
    return float(default if value is None else value)


def _switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}.")
    return bool(value)
