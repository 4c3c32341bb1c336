"""Line tables in plain torch, and the fields that they give."""

import torch
from torch import Tensor

from fusiongaf.imaging.kernel_config import KernelConfig
from ..interface import TIE_SHARE, WIDE_SCALE, WIDE_TIE_SHARE
from .distances import Side, measure_pairs, threshold, working_type
from .reading import Clean, taps, unit_frame


def root(x: Tensor) -> Tensor:
    """A square root whose slope at 0 is 0."""
    if not torch.is_grad_enabled():
        return x.sqrt()
    zero = x == 0
    return x.masked_fill(zero, 1).sqrt().masked_fill(zero, 0)


class Angles:
    """The cosine and sine of each image line."""

    def __init__(self, frame: Clean, config: KernelConfig) -> None:
        span = frame.high - frame.low
        constant, width = span == 0, config.ceiling - config.floor
        span = span.masked_fill(constant, 1)

        def polar(at: Tensor) -> Tensor:
            # 1 - cos² cancels near the extremes; (1 + cos)(1 - cos), each measured from its own end, does not.
            x = frame.values.gather(-1, at)
            plus = (1 + config.floor) + width * ((x - frame.low) / span).masked_fill(constant, 0)
            minus = (1 - config.ceiling) + width * ((frame.high - x) / span).masked_fill(constant, 1)
            return torch.stack([(plus - minus) / 2, root(plus * minus)])

        early, late, weight = taps(frame.lengths, config.size, frame.values)
        self.cos, self.sin = torch.lerp(polar(early), polar(late), weight).to(working_type(config))
        self.bad = frame.bad[..., None]

    def field(self, name: str, rows: slice) -> Tensor:
        cos, sin = self.cos[..., rows, None], self.sin[..., rows, None]
        first, second = (cos, -sin) if name == "gasf" else (sin, -cos)
        return torch.addcmul(first * self.cos[..., None, :], second, self.sin[..., None, :])


class States:
    """The two states that each image line blends, and what turns their distances into pixels."""

    def __init__(self, frame: Clean, config: KernelConfig, wide: bool) -> None:
        working, self.config, self.bad = working_type(config), config, frame.bad[..., None]
        scale, origin = unit_frame(frame)
        samples, split = frame.values * scale - origin, config.split
        rows = columns = Side(samples[..., split:], frame.lengths - split - config.embedding_span)
        self.rows = self.columns = self._lines(columns, config.columns)
        if split:
            rows = Side(samples[..., :split], torch.full_like(frame.lengths, split - config.embedding_span))
            self.rows = self._lines(rows, config.size)
        if config.thresholded:
            limit = config.level * scale if config.rule == "fixed" else threshold(rows, columns, config)
            limit = limit * (1 + TIE_SHARE) + (scale <= WIDE_SCALE) * (WIDE_TIE_SHARE * wide)
            self.limit = (limit * limit if config.norm == "l2" else limit).to(working)[..., None]
        else:
            span = (frame.high * scale - frame.low * scale).masked_fill(frame.low == frame.high, 1)
            self.unit = (scale if config.rule == "raw" else span * config.max_distance).to(working)[..., None]

    def _lines(self, side: Side, size: int) -> tuple[list[Tensor], list[Tensor], Tensor]:
        config = self.config
        early, late, weight = taps(side.counts, size // 2 if config.corners else size, side.samples)
        if config.corners:
            early = late = torch.stack([early, late], -1).flatten(-2)
            weight = torch.zeros_like(early)
        return side.states(early, config), side.states(late, config), weight.to(working_type(config))

    def field(self, name: str, rows: slice) -> Tensor:
        config, (*mine, down), (early, late, across) = self.config, self.rows, self.columns

        def shade(states: list[Tensor], theirs: list[Tensor]) -> Tensor:
            measure = measure_pairs([component[..., rows] for component in states], theirs, config.norm)
            if config.thresholded:
                return (measure <= self.limit).to(measure.dtype)
            return root(measure) if config.norm == "l2" else measure

        upper, lower = (torch.lerp(shade(states, early), shade(states, late), across[..., None, :]) for states in mine)
        plot = torch.lerp(upper, lower, down[..., rows, None])
        return plot if config.thresholded else plot / self.unit
