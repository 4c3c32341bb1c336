"""The settings of a network, and the two recipes that fill in what the user leaves open."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from fusiongaf.options.checks import (
    OptionTypeError,
    check_bool,
    check_choice,
    check_float,
    check_int,
    must_be,
)
from fusiongaf.options.imaging import DEFAULTS, OPTIONS, ImagingConfig
from fusiongaf.options.messages import Message, Option
from fusiongaf.training.views import MIN_CROP, VIEWS


class _NetworkDefaults(NamedTuple):
    size: int
    steps: int
    paper_learning_rate: float


_BACKBONE_DEFAULTS = _NetworkDefaults(size=128, steps=1500, paper_learning_rate=1e-4)
_NETWORK_DEFAULTS = {
    "cnn": _NetworkDefaults(size=32, steps=800, paper_learning_rate=1e-4),
    "cnn-mha": _NetworkDefaults(size=64, steps=1500, paper_learning_rate=5e-4),
    "inception-time": _NetworkDefaults(size=64, steps=1500, paper_learning_rate=1e-3),
}
_MAX_DEFAULT_VOTES = 32
_MAX_AUGMENT = 5


@dataclass(frozen=True, kw_only=True)
class ModelConfig(ImagingConfig):
    """A network, its imaging and its optimiser. It holds plain values, so any file can store it.

    Most attributes are `FusionClassifier`'s options. A stored config that lacks an attribute gets
    the default below, so each default must keep the behaviour from before the attribute existed.

    Attributes:
        warp_share: The share of the usual time warp that training applies.
        center_images: Whether the mean training image is subtracted from each image.
            This and `warp_share` are None until `prepare_network` has measured them.
        antialias: Whether a series is smoothed so that an image skips none of its samples.
        cover_series: Whether more than `votes` crops vote where that many would leave gaps.
    """

    size: int
    network: str
    n_channels: int
    n_classes: int
    recipe: str
    levels: bool
    weigh_channels: bool
    augment: float
    learning_rate: float
    weight_decay: float
    view: str = "whole"
    crop: int | None = None
    votes: int = 1
    warp_share: float | None = 1.0
    center_images: bool | None = False
    antialias: bool = False
    cover_series: bool = False

    @property
    def tuned(self) -> bool:
        return self.recipe == "tuned"

    @property
    def imaged(self) -> bool:
        """Whether the network takes images. InceptionTime takes the series."""
        return self.network != "inception-time"

    @property
    def smooths_series(self) -> bool:
        """Whether series are antialiased before imaging. "paa" averages them itself."""
        return self.antialias and self.imaged and self.resize == "bilinear"

    @property
    def planes(self) -> int:
        """The number of the network's input channels."""
        if self.imaged:
            return self.n_channels * len(self.fields)
        return self.n_channels

    @property
    def imaging(self) -> dict[str, Any]:
        """Keyword arguments for `fuse`."""
        return {name: getattr(self, name) for name in OPTIONS}

    def resumed_from(self, stored: "ModelConfig") -> Self:
        """This config, with what an unfinished run measured and the way that it read series."""
        names = ["antialias", "cover_series"]
        names += [name for name in ("warp_share", "center_images") if getattr(self, name) is None]
        return replace(self, **{name: getattr(stored, name) for name in names})

    def default_epochs(self, steps_per_epoch: int) -> int:
        """The default budget. It is counted in steps, so a small set gets many epochs."""
        steps = _NETWORK_DEFAULTS.get(self.network, _BACKBONE_DEFAULTS).steps
        epochs = math.ceil(steps / steps_per_epoch)
        if self.tuned:
            large_set_epochs = min(20, math.ceil(20_000 / steps_per_epoch))
            return max(epochs, large_set_epochs)
        for paper_epochs in (20, 50, 100):
            if paper_epochs >= epochs:
                return paper_epochs
        return 200

    def lr_factor(self, step: int, total_steps: float) -> float:
        """The share of the peak learning rate: a tenth of the run to warm up, then a cosine."""
        if not (self.tuned and 0 < total_steps < math.inf):
            return 1.0
        warm_up_steps = math.ceil(total_steps / 10)
        if step < warm_up_steps:
            return (step + 1) / warm_up_steps
        progress = min(1, (step + 1 - warm_up_steps) / (total_steps + 1 - warm_up_steps))
        return (1 + math.cos(math.pi * progress)) / 2

    def make_optimizer(self, parameters: Any, **options: Any) -> torch.optim.Optimizer:
        """AdamW. With the paper's weight decay of 0, that is Adam."""
        options = {"lr": self.learning_rate, "weight_decay": self.weight_decay} | options
        return torch.optim.AdamW(parameters, **options)


def resolve_config(
    network: str,
    n_channels: int,
    n_classes: int,
    size: int | None = None,
    recipe: str = "tuned",
    *,
    length: int | None = None,
    levels: bool | None = None,
    weigh_channels: bool = False,
    augment: bool | float | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    view: str = "whole",
    crop: int | None = None,
    votes: int | None = None,
    warp_share: float | None = None,
    center_images: bool | None = None,
    antialias: bool | None = None,
    cover_series: bool | None = None,
    **imaging: Any,
) -> ModelConfig:
    """Check `FusionClassifier`'s options, and fill in those left open.

    `length` is that of a typical series, and `imaging` holds any of `ImagingConfig`'s options.
    """
    recipe = check_choice("recipe", recipe, ("tuned", "paper"))
    tuned = recipe == "tuned"
    n_channels = check_int("n_channels", n_channels)
    if not isinstance(network, str):
        raise OptionTypeError(must_be("network", "a name", network))
    if network == "auto":
        network = "densenet121" if n_channels == 1 else "cnn-mha"
    defaults = _NETWORK_DEFAULTS.get(network, _BACKBONE_DEFAULTS)
    size = check_int("size", defaults.size if size is None else size, minimum=2)

    view = check_choice("view", view, VIEWS)
    crop = _check_crop(crop, view, length)
    # A crop is condensed to about two values a pixel before it is imaged.
    imaged_length = length if crop is None else min(crop, 2 * size)

    if _is_number(augment) and warp_share is None:
        warp_share = 1.0  # the user chose the strength
    if warp_share is not None:
        warp_share = check_float("warp_share", warp_share, minimum=0)
    if center_images is not None:
        center_images = check_bool("center_images", center_images)
    if not _is_number(augment):
        augment = float(_flag("augment", augment, default=tuned))
    if learning_rate is None:
        learning_rate = 1e-3 if tuned else defaults.paper_learning_rate
    if weight_decay is None:
        weight_decay = 0.05 if tuned else 0.0

    return ModelConfig(
        network=str(network),
        n_channels=n_channels,
        n_classes=check_int("n_classes", n_classes, minimum=2),
        size=size,
        recipe=recipe,
        levels=_flag("levels", levels, default=tuned),
        weigh_channels=check_bool("weigh_channels", weigh_channels),
        augment=check_float("augment", augment, minimum=0, maximum=_MAX_AUGMENT),
        learning_rate=check_float("learning_rate", learning_rate, minimum=0),
        weight_decay=check_float("weight_decay", weight_decay, minimum=0),
        view=view,
        crop=crop,
        votes=_resolve_votes(votes, crop, length),
        warp_share=warp_share,
        center_images=center_images,
        antialias=_flag("antialias", antialias, default=tuned),
        cover_series=_flag("cover_series", cover_series, default=tuned and votes is None),
        **_resolve_imaging(imaging, tuned=tuned, n_channels=n_channels, length=imaged_length),
    )


def _is_number(augment: Any) -> bool:
    return not isinstance(augment, bool | np.bool_ | None)


def _flag(name: str, value: Any, default: bool) -> bool:
    return default if value is None else check_bool(name, value)


def _check_crop(crop: int | None, view: str, length: int | None) -> int | None:
    if view == "whole":
        if crop is not None:
            needed = Message(Option("view", "crops"), " or ", Option("view", "envelope"))
            raise ValueError(Message(Option("crop", crop), " needs ", needed, "."))
        return None
    crop = check_int("crop", crop, minimum=MIN_CROP)
    if length and crop > length:
        problem = f" is longer than a typical series, which has {length} samples."
        raise ValueError(Message(Option("crop", crop), problem))
    return crop


def _resolve_votes(votes: int | None, crop: int | None, length: int | None) -> int:
    """By default, the crops cover a typical series with each overlapping half of the last."""
    if votes is not None:
        votes = check_int("votes", votes)
    if crop is None:
        return 1
    if votes is not None:
        return votes
    if not length:
        return _MAX_DEFAULT_VOTES
    return min(math.ceil(2 * length / crop) - 1, _MAX_DEFAULT_VOTES)


def _resolve_imaging(
    given: Mapping[str, Any], *, tuned: bool, n_channels: int, length: int | None
) -> dict[str, Any]:
    """The imaging options, with those filled in whose default depends on the recipe or data."""
    options = dict(given)
    if options.get("threshold", "auto") == "auto":
        options["threshold"] = None if tuned or n_channels == 1 else "point"
    if options.get("sample_range") is None:
        # At ±1 the sines vanish, so a two-valued series and its negative would look the same.
        options["sample_range"] = (-0.95, 0.95) if tuned else DEFAULTS["sample_range"]
    options["dimension"], options["time_delay"] = _resolve_embedding(
        dimension=options.get("dimension"),
        time_delay=options.get("time_delay"),
        paper_delay=DEFAULTS["time_delay"] if n_channels == 1 else 2,
        length=length,
    )
    return options


def _resolve_embedding(
    dimension: int | None, time_delay: int | None, paper_delay: int, length: int | None
) -> tuple[int, int]:
    """The paper's embedding. What was left open shrinks until a state spans half of a series."""
    dimensions = list(range(DEFAULTS["dimension"], 0, -1))
    if dimension is not None:
        dimensions = [check_int("dimension", dimension)]
    delays = list(range(paper_delay, 0, -1))
    if time_delay is not None:
        delays = [check_int("time_delay", time_delay)]
    if not length:
        return dimensions[0], delays[0]
    for dimension in dimensions:
        for time_delay in delays:
            if 2 * (dimension - 1) * time_delay < length:
                return dimension, time_delay
    ImagingConfig(dimension=dimensions[-1], time_delay=delays[-1]).check_length(length)
    return dimensions[-1], delays[-1]
