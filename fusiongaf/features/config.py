"""The options that define the features, checked once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from fusiongaf.options.checks import OptionTypeError, check_bool, check_choice, check_int, must_be
from fusiongaf.options.imaging import ImagingConfig

PARTS = {
    "image": ("image",),
    "difference": ("difference",),
    "levels": ("levels",),
    "spectra": ("series_spectra", "envelope_spectra"),
    "convolutions": ("series_convolutions", "slope_convolutions"),
    "trends": ("trends",),
}
"""Each block's parts."""

BLOCKS = ("image", "difference", "levels", "spectra", "convolutions")
"""The default blocks."""

IMAGE_PARTS = ("image", "difference")

# With `adapt_size`, series of this length and longer get the full size.
_FULL_SIZE_LENGTH = 512
_LEAST_ADAPTED_SIZE = 32

SAMPLE_RANGE = (-0.95, 0.95)
"""Away from ±1, where arccos is so steep that noise at a series' extremes would fill the image."""


@dataclass(frozen=True)
class FeatureConfig:
    """All that fixes the features' shapes.

    Attributes:
        blocks: The blocks' names, in the order of their features.
        backbone: A timm name.
        imaging: How the image blocks call `fuse`.
        resize_by_length: Whether long series use "paa", whatever `imaging` says.
        n_channels: Channels in each series.
        length: The median length of the training series.
    """

    blocks: tuple[str, ...]
    backbone: str
    imaging: ImagingConfig
    resize_by_length: bool
    n_channels: int
    length: int

    @classmethod
    def from_options(cls, options: Mapping[str, Any], n_channels: int, length: int) -> Self:
        """Check an estimator's parameters, and fill in those that depend on the series."""
        size = check_int("size", options["size"])
        if check_bool("adapt_size", options["adapt_size"]):
            size = _adapted_size(size, length)
        if not isinstance(options["backbone"], str):
            raise OptionTypeError(must_be("backbone", "a timm name", options["backbone"]))
        imaging = {**options, "size": size}
        if imaging["time_delay"] is None:
            imaging["time_delay"] = max(1, min(4, length // 12))
        if imaging["resize"] is None:
            imaging["resize"] = "bilinear"
        return cls(
            blocks=_check_blocks(options["blocks"]),
            backbone=options["backbone"],
            imaging=ImagingConfig.from_options(imaging),
            resize_by_length=options["resize"] is None,
            n_channels=n_channels,
            length=length,
        )

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Undo `dataclasses.asdict`."""
        values = dict(stored)
        values["imaging"] = ImagingConfig(**stored["imaging"])
        return cls(**values)

    @property
    def size(self) -> int:
        assert self.imaging.size is not None
        return self.imaging.size

    @property
    def parts(self) -> list[str]:
        return [part for block in self.blocks for part in PARTS[block]]

    @property
    def has_images(self) -> bool:
        return any(name in IMAGE_PARTS for name in self.parts)


def _adapted_size(size: int, length: int) -> int:
    """A short series holds less detail, so its pixels are kept in proportion to its samples."""
    scaled = size * math.sqrt(length / _FULL_SIZE_LENGTH)
    rounded = 16 * round(scaled / 16)  # a whole number of cells in the backbone's last stage
    return min(size, max(rounded, _LEAST_ADAPTED_SIZE))


def _check_blocks(blocks: Any) -> tuple[str, ...]:
    if isinstance(blocks, str):
        blocks = (blocks,)
    expected = f"one or more of {', '.join(PARTS)}, each named once"
    if not isinstance(blocks, list | tuple):
        raise OptionTypeError(must_be("blocks", expected, blocks))
    names = tuple(check_choice("blocks", name, tuple(PARTS)) for name in blocks)
    if not names or len(set(names)) < len(names):
        raise ValueError(must_be("blocks", expected, blocks))
    return names
