"""The imaging options: their defaults, checks and help, and the shortest series that they allow.

Everything that takes imaging options draws on this module. It needs no torch.
"""

# ruff: noqa: RUF009 (`_option` returns a `dataclasses.field`)

import dataclasses
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self, get_args

from fusiongaf.options.checks import (
    OptionTypeError,
    check_bool,
    check_choice,
    check_float,
    check_int,
    must_be,
)
from fusiongaf.options.fields import FIELDS, NON_ENLARGING_FIELDS
from fusiongaf.options.messages import Message, Option

Norm = Literal["l1", "l2", "linf"]
Threshold = float | Literal["point", "distance"] | None
Resize = Literal["bilinear", "paa"]
Strategy = Literal["quantile", "uniform", "normal"]

NORMS: tuple[Norm, ...] = get_args(Norm)
RESIZES: tuple[Resize, ...] = get_args(Resize)
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)

MAX_COUNT = 2**31 - 1  # the kernels count in 32 bits
TIME_IS_LAST = (
    "Time must be the last axis: if your data is (batch, time, channels), pass x.transpose(1, 2)."
)

_THRESHOLDS = "None, 'point', 'distance' or a finite number from 0 up"


def check_pair(name: str, value: Any) -> tuple[Any, Any]:
    """The two items of `(low, high)`, whatever they are."""
    is_sequence = hasattr(value, "__len__") and not isinstance(value, (str, set, dict))
    if not is_sequence or getattr(value, "ndim", 1) == 0:
        raise OptionTypeError(must_be(name, "a pair (low, high)", value))
    if len(value) != 2:
        raise ValueError(must_be(name, "a pair (low, high)", value))
    return value[0], value[1]


def _check_size(name: str, value: Any) -> int | None:
    return None if value is None else check_int(name, value, maximum=MAX_COUNT)


def _check_fields(name: str, value: Any) -> tuple[str, ...]:
    if not isinstance(value, (str, tuple, list)):
        raise OptionTypeError(must_be(name, "a name, or a tuple or list of names", value))
    given = [value] if isinstance(value, str) else value
    names = tuple(check_choice(name, field, tuple(FIELDS)) for field in given)
    if not names or len(set(names)) < len(names):
        raise ValueError(must_be(name, f"one or more of {', '.join(FIELDS)}, each once", value))
    return names


def _check_threshold(name: str, value: Any) -> float | str | None:
    if value is None:
        return None
    if not isinstance(value, str):
        return check_float(name, value, minimum=0)
    if value not in ("point", "distance"):
        raise ValueError(must_be(name, _THRESHOLDS, value))
    return str(value)


def _check_sample_range(name: str, value: Any) -> tuple[float, float]:
    low, high = check_pair(name, value)
    low = check_float(name, low)
    high = check_float(name, high)
    if not -1 <= low < high <= 1:
        raise ValueError(must_be(name, "(low, high) with -1 <= low < high <= 1", value))
    return low, high


def _parse_fields(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


def _parse_threshold(text: str) -> float | str | None:
    if text.lower() == "none":
        return None
    try:
        return float(text)
    except ValueError:
        return text


@dataclass(frozen=True)
class OptionSpec:
    """One imaging option.

    Attributes:
        default: Its value in `fuse`.
        help: A sentence or two for `--help`.
        check: Takes the name and a value. Returns the value as a plain Python one, or raises.
        flag_type: The type of its flag, as an annotation.
        parse: Turns what the flag gives into the option's value, which is still to be checked.
    """

    default: Any
    help: str
    check: Callable[[str, Any], Any]
    flag_type: Any
    parse: Callable[[Any], Any] = lambda value: value


def _option(default: Any, **spec: Any) -> Any:
    return dataclasses.field(default=default, metadata={"spec": OptionSpec(default, **spec)})


@dataclass(frozen=True)
class ImagingConfig:
    """The options of `fuse` that define an image. They are checked, and kept as plain values.

    `fuse(x, **config.as_dict())` makes the images. The other arguments of `fuse` describe a batch
    (`lengths`, `data_range`) or the output (`dtype`, `memory_format`, `out`).
    """

    size: int | None = _option(
        64,
        help="The height and width of each image, in pixels.",
        check=_check_size,
        flag_type=int,
    )
    fields: tuple[str, ...] = _option(
        ("gasf", "gadf", "rp"),
        help=f"The fields to make, with commas between them. Any of {', '.join(FIELDS)}.",
        check=_check_fields,
        flag_type=str,
        parse=_parse_fields,
    )
    dimension: int = _option(
        3,
        help="The number of samples in each state of the recurrence plot.",
        check=partial(check_int, maximum=MAX_COUNT),
        flag_type=int,
    )
    time_delay: int = _option(
        4,
        help="The number of steps between the samples of a state.",
        check=partial(check_int, maximum=MAX_COUNT),
        flag_type=int,
    )
    norm: Norm = _option(
        "l2",
        help="How the distance between two states is measured.",
        check=partial(check_choice, choices=NORMS),
        flag_type=Norm,
    )
    threshold: Threshold = _option(
        None,
        help="The largest distance that counts as a recurrence: a number, point or distance. "
        "With none, the plot keeps the distances.",
        check=_check_threshold,
        flag_type=str,
        parse=_parse_threshold,
    )
    percentage: float = _option(
        10,
        help="With the threshold point, the percentile of all distances. With the threshold "
        "distance, the percentage of the largest one.",
        check=partial(check_float, minimum=0, maximum=100),
        flag_type=float,
    )
    normalize: bool = _option(
        True,
        help="Divide distances by the largest that they could be, so that they lie in 0 to 1.",
        check=check_bool,
        flag_type=bool,
    )
    sample_range: tuple[float, float] = _option(
        (-1, 1),
        help="The range, within -1 to 1, that a series is scaled to before it is read as cosines.",
        check=_check_sample_range,
        flag_type=tuple[float, float],
    )
    resize: Resize = _option(
        "bilinear",
        help="bilinear resizes the full image. paa first shortens the series by window means.",
        check=partial(check_choice, choices=RESIZES),
        flag_type=Resize,
    )
    overlapping: bool = _option(
        False,
        help="Shorten the series by means of windows that are all as wide, and so may overlap. "
        "It implies paa.",
        check=check_bool,
        flag_type=bool,
    )
    n_bins: int = _option(
        8,
        help="The number of bins of the Markov transition field.",
        check=partial(check_int, minimum=2, maximum=MAX_COUNT),
        flag_type=int,
    )
    strategy: Strategy = _option(
        "quantile",
        help="Where the edges of the Markov transition field's bins lie.",
        check=partial(check_choice, choices=STRATEGIES),
        flag_type=Strategy,
    )

    def __post_init__(self) -> None:
        for name, spec in OPTIONS.items():
            object.__setattr__(self, name, spec.check(name, getattr(self, name)))
        if self.overlapping:
            object.__setattr__(self, "resize", "paa")

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """The config of the imaging options among `options`. Other keys are ignored."""
        return cls(**{name: options[name] for name in OPTIONS if name in options})

    def as_dict(self) -> dict[str, Any]:
        """Keyword arguments for `fuse`."""
        return {name: getattr(self, name) for name in OPTIONS}

    def replace(self, **changes: Any) -> Self:
        """A copy with some options changed and checked."""
        return dataclasses.replace(self, **changes)

    @property
    def embedding_span(self) -> int:
        """Steps from the first sample of a state to its last. It is 0 if no field has states."""
        if any(FIELDS[name].recurrence for name in self.fields):
            return (self.dimension - 1) * self.time_delay
        return 0

    @property
    def min_length(self) -> int:
        """The fewest samples that a series may have. At full resolution, the fewest for a state."""
        return min_length(self.size or 0, self.fields, self.embedding_span, self.resize == "paa")

    def max_size(self, length: int) -> int | None:
        """The largest size for series of this length, or None if the images can be enlarged."""
        if self.resize == "paa":
            return length - self.embedding_span
        if any(name in NON_ENLARGING_FIELDS for name in self.fields):
            return length
        return None

    def check_length(self, length: int, subject: str = "series of length") -> None:
        """Refuse a length under `min_length`, and name the option to change."""
        if length >= self.min_length:
            return
        span = self.embedding_span
        embedding = Message(
            Option("dimension", self.dimension), ", ", Option("time_delay", self.time_delay)
        )
        if length < span + 2 and span == 0:
            message = Message(
                f"{subject} {length} are too short: an image needs 2 samples. {TIME_IS_LAST}"
            )
        elif length < span + 2:
            message = Message(
                f"{subject} {length} are too short for ",
                embedding,
                f", which need {span + 2} samples. Lower either one. {TIME_IS_LAST}",
            )
        else:
            message = self._cannot_enlarge(length, subject, embedding)
        raise ValueError(Message(message, kind="series-too-short"))

    def _cannot_enlarge(self, length: int, subject: str, embedding: Message) -> Message:
        advice = Message(
            f" samples, but got {subject} {length}. Use ",
            Option("size", self.max_size(length)),
            " or less",
        )
        for name in self.fields:
            if not FIELDS[name].enlarges and length < (self.size or 0):
                return Message(
                    f"a {FIELDS[name].description} cannot enlarge: it averages blocks, and ",
                    Option("size", self.size),
                    " needs as many",
                    advice,
                    ".",
                )
        if self.overlapping:
            cause = Option("overlapping", True)
            remedy = Message("leave out ", cause)
        else:
            cause = Option("resize", "paa")
            remedy = Message(Option("resize", "bilinear"))
        return Message(
            cause,
            " cannot enlarge: it averages windows, and ",
            Option("size", self.size),
            Message(" with ", embedding) if self.embedding_span else "",
            f" needs {self.min_length}",
            advice,
            ", or ",
            remedy,
            ".",
        )


OPTIONS: dict[str, OptionSpec] = {
    field.name: field.metadata["spec"] for field in dataclasses.fields(ImagingConfig)
}
DEFAULTS: dict[str, Any] = {name: spec.default for name, spec in OPTIONS.items()}

# The transforms that make one field follow the textbook where `fuse` follows the paper.
SINGLE_FIELD_DEFAULTS = {"size": None, "dimension": 1, "time_delay": 1, "normalize": False}

# It may hold a tensor for each channel, so it travels with the series. The commands take a pair.
DATA_RANGE = OptionSpec(
    None,
    help="Scale every series by this range, not by its own lowest and highest value.",
    check=check_pair,
    flag_type=tuple[float, float],
)


def min_length(size: int, fields: Container[str], embedding_span: int, paa: bool) -> int:
    """The fewest samples for an image: two states, and one for each line where none is blended."""
    needed = embedding_span + (max(size, 2) if paa else 2)
    for name in NON_ENLARGING_FIELDS:
        if name in fields:
            needed = max(needed, size)
    return needed
