"""Line tables in plain torch, and the fields that they give."""

import torch
from torch import Tensor

from ...request import Request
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

    def __init__(self, frame: Clean, request: Request) -> None:
        span = frame.high - frame.low
        constant, width = span == 0, request.ceiling - request.floor
        span = span.masked_fill(constant, 1)

        def polar(at: Tensor) -> Tensor:
            # 1 - cos² cancels near the extremes; (1 + cos)(1 - cos), each measured from its own end, does not.
            x = frame.values.gather(-1, at)
            plus = (1 + request.floor) + width * ((x - frame.low) / span).masked_fill(constant, 0)
            minus = (1 - request.ceiling) + width * ((frame.high - x) / span).masked_fill(constant, 1)
            return torch.stack([(plus - minus) / 2, root(plus * minus)])

        early, late, weight = taps(frame.lengths, request.size, frame.values)
        self.cos, self.sin = torch.lerp(polar(early), polar(late), weight).to(working_type(request))
        self.bad = frame.bad[..., None]

    def field(self, name: str, rows: slice) -> Tensor:
        cos, sin = self.cos[..., rows, None], self.sin[..., rows, None]
        first, second = (cos, -sin) if name == "gasf" else (sin, -cos)
        return torch.addcmul(first * self.cos[..., None, :], second, self.sin[..., None, :])


class States:
    """The two states that each image line blends, and what turns their distances into pixels."""

    def __init__(self, frame: Clean, request: Request, wide: bool) -> None:
        working, self.request, self.bad = working_type(request), request, frame.bad[..., None]
        scale, origin = unit_frame(frame)
        samples, split = frame.values * scale - origin, request.split
        rows = columns = Side(samples[..., split:], frame.lengths - split - request.reach)
        self.rows = self.columns = self._lines(columns, request.columns)
        if split:
            rows = Side(samples[..., :split], torch.full_like(frame.lengths, split - request.reach))
            self.rows = self._lines(rows, request.size)
        if request.binary:
            limit = request.level * scale if request.rule == "fixed" else threshold(rows, columns, request)
            limit = limit * (1 + TIE_SHARE) + (scale <= WIDE_SCALE) * (WIDE_TIE_SHARE * wide)
            self.limit = (limit * limit if request.norm == "l2" else limit).to(working)[..., None]
        else:
            span = (frame.high * scale - frame.low * scale).masked_fill(frame.low == frame.high, 1)
            self.unit = (scale if request.rule == "raw" else span * request.diameter).to(working)[..., None]

    def _lines(self, side: Side, size: int) -> tuple[list[Tensor], list[Tensor], Tensor]:
        request = self.request
        early, late, weight = taps(side.counts, size // 2 if request.corners else size, side.samples)
        if request.corners:
            early = late = torch.stack([early, late], -1).flatten(-2)
            weight = torch.zeros_like(early)
        return side.states(early, request), side.states(late, request), weight.to(working_type(request))

    def field(self, name: str, rows: slice) -> Tensor:
        request, (*mine, down), (early, late, across) = self.request, self.rows, self.columns

        def shade(states: list[Tensor], theirs: list[Tensor]) -> Tensor:
            measure = measure_pairs([component[..., rows] for component in states], theirs, request.norm)
            if request.binary:
                return (measure <= self.limit).to(measure.dtype)
            return root(measure) if request.norm == "l2" else measure

        upper, lower = (torch.lerp(shade(states, early), shade(states, late), across[..., None, :]) for states in mine)
        plot = torch.lerp(upper, lower, down[..., rows, None])
        return plot if request.binary else plot / self.unit
