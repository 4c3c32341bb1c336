"""What the kernels are told: the checked options and the output's type, as one flat record."""

import functools
import math
from typing import Any, NamedTuple

import torch

from fusiongaf.options.checks import check_choice
from fusiongaf.options.fields import FUSED_FIELDS
from fusiongaf.options.imaging import DEFAULTS, ImagingConfig, min_length

RULES = ("raw", "normalized", "fixed", "point", "distance")
DTYPES = (torch.float32, torch.bfloat16, torch.float16, torch.float64)
MEMORY_FORMATS = (torch.contiguous_format, torch.channels_last)
FULL_RESOLUTION = 0


class KernelConfig(NamedTuple):
    """Scalars only, so that it can be hashed and can cross the dispatcher.

    The attributes are the operator's arguments, which exported programs store by name. So keep
    their names, and add a new one at the end, with a default.

    Attributes:
        size: Rows of an image, or FULL_RESOLUTION until the series' length is known.
        fields: The names in channel order, with commas between them.
        rule: How a distance becomes a pixel: one of RULES.
        level: The threshold for the rule "fixed", and the percentage for "point" and "distance".
        floor: The low end of `sample_range`.
        ceiling: The high end of `sample_range`.
        paa: Whether the series are first shortened by window means.
        split: In a cross plot, rows come from the samples before this index and columns from
            the rest. Otherwise it is 0.
        width: The columns of a cross plot.
        corners: In place of each pixel of a recurrence plot, write the 2 x 2 values that it would
            blend. `size` then counts those.
    """

    size: int
    fields: str
    dimension: int
    time_delay: int
    norm: str
    rule: str
    level: float
    floor: float
    ceiling: float
    paa: bool
    dtype: torch.dtype
    channels_last: bool
    split: int = 0
    width: int = 0
    corners: bool = False
    n_bins: int = DEFAULTS["n_bins"]
    strategy: str = DEFAULTS["strategy"]
    overlapping: bool = DEFAULTS["overlapping"]

    @property
    def columns(self) -> int:
        return self.width if self.split else self.size

    @property
    def field_names(self) -> list[str]:
        return self.fields.split(",")

    @property
    def field_count(self) -> int:
        return self.fields.count(",") + 1

    @property
    def field_positions(self) -> tuple[int, ...]:
        """Where each of FUSED_FIELDS stands among the channels of one series, or -1."""
        names = self.field_names
        return tuple(names.index(name) if name in names else -1 for name in FUSED_FIELDS)

    @property
    def has_gaf(self) -> bool:
        return "gasf" in self.fields or "gadf" in self.fields

    @property
    def has_rp(self) -> bool:
        return "rp" in self.fields

    @property
    def thresholded(self) -> bool:
        return self.rule not in ("raw", "normalized")

    @property
    def embedding_span(self) -> int:
        """Steps from the first sample of a state to its last."""
        return (self.dimension - 1) * self.time_delay

    @property
    def min_length(self) -> int:
        """The fewest samples that a series may have."""
        return min_length(self.size, self.fields, self.embedding_span, self.paa)

    @property
    def max_distance(self) -> float:
        """The largest distance between two states of a series whose range is 1."""
        if self.norm == "l1":
            return float(self.dimension)
        return math.sqrt(self.dimension) if self.norm == "l2" else 1.0

    @property
    def memory_format(self) -> torch.memory_format:
        return torch.channels_last if self.channels_last else torch.contiguous_format

    def state_counts(self, length: Any) -> tuple[Any, Any]:
        """The states behind a plot's rows and its columns, for a length or a tensor of them."""
        columns = length - self.split - self.embedding_span
        rows = self.split - self.embedding_span if self.split else columns
        return rows, columns

    def check_length(self, length: int, subject: str = "series of length") -> None:
        """Refuse a length under `min_length`, in the words of the user's options."""
        if length >= self.min_length:
            return
        config = ImagingConfig(
            size=self.size or None,
            fields=tuple(self.field_names),
            dimension=self.dimension,
            time_delay=self.time_delay,
            resize="paa" if self.paa else "bilinear",
            overlapping=self.overlapping,
        )
        config.check_length(length, subject)


def _threshold_rule(config: ImagingConfig) -> tuple[str, float]:
    """`KernelConfig.rule` and its level."""
    if "rp" not in config.fields:
        return "raw", 0.0
    if config.threshold is None:
        return ("normalized" if config.normalize else "raw"), 0.0
    if isinstance(config.threshold, str):
        return config.threshold, config.percentage
    return "fixed", config.threshold


def _resolve(
    *, dtype: Any = torch.float32, memory_format: Any = torch.contiguous_format, **options: Any
) -> KernelConfig:
    # An exported program may take these from a tensor's shape, and then they have no value yet.
    symbolic = {}
    for name in ("size", "time_delay"):
        if isinstance(options.get(name), torch.SymInt):
            symbolic[name] = options.pop(name)
    config = ImagingConfig(**options)
    check_choice("dtype", dtype, DTYPES)
    check_choice("memory_format", memory_format, MEMORY_FORMATS)

    # An option with no effect takes one value, so that equal work shares one compiled kernel.
    embedded = "rp" in config.fields and config.dimension > 1
    rule, level = _threshold_rule(config)
    size = FULL_RESOLUTION if config.size is None else config.size
    return KernelConfig(
        size=symbolic.get("size", size),
        fields=",".join(config.fields),
        dimension=config.dimension if embedded else 1,
        time_delay=symbolic.get("time_delay", config.time_delay) if embedded else 1,
        norm=config.norm if embedded else "linf",
        rule=rule,
        level=level,
        floor=config.sample_range[0],
        ceiling=config.sample_range[1],
        paa=config.resize == "paa" and config.fields != ("mtf",),
        dtype=dtype,
        channels_last=memory_format == torch.channels_last,
        n_bins=config.n_bins,
        strategy=config.strategy,
        overlapping=config.overlapping,
    )


@functools.lru_cache(maxsize=256, typed=True)
def _resolve_cached(**options: Any) -> KernelConfig:
    if any(isinstance(value, torch.Tensor) for value in options.values()):
        raise TypeError("a tensor is hashed by its identity, and its value may change")
    return _resolve(**options)


def resolve_config(**options: Any) -> KernelConfig:
    """Check `ImagingConfig`'s options, `dtype` and `memory_format`.

    The checks take as long as imaging a small batch, so their results are cached.
    """
    if torch.compiler.is_compiling():
        return _resolve(**options)
    if type(options.get("fields")) is list:
        options["fields"] = tuple(options["fields"])
    if type(options.get("sample_range")) is list:
        options["sample_range"] = tuple(options["sample_range"])
    try:
        return _resolve_cached(**options)
    except TypeError:
        pass  # An option cannot be hashed, or has a wrong type, which is raised again below.
    return _resolve(**options)
