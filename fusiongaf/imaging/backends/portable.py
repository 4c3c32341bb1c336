"""The back end in plain torch: any device, float64 output, and gradients. It resizes first, as the kernels do."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ..request import Request
from .interface import TIE_SHARE, WIDE_SCALE, WIDE_TIE_SHARE, Series, is_wide, widest_float

_BUDGET = 1 << 18  # elements in a temporary, which keeps memory flat and the work in cache


def admit(series: Series) -> Series:
    values, lengths, bounds, shortest = series
    if lengths is not None:
        lengths = lengths.to(values.device, non_blocking=True)
    if bounds is not None:
        bounds = bounds.to(widest_float(values.device)).to(values.device, non_blocking=True)
    return Series(values, lengths, bounds, shortest)


def _lengths(series: Series) -> tuple[Tensor, Tensor]:
    """Each series' length, shaped to broadcast, and whether it is bad. A bad one is replaced by the full length."""
    full = series.values.shape[-1]
    if series.lengths is None:
        lengths = torch.full((1, 1, 1), full, device=series.values.device)
        return lengths, torch.zeros_like(lengths, dtype=torch.bool)
    lengths = series.lengths[:, None, None]
    bad = (lengths < series.shortest) | (lengths > full)
    return lengths.masked_fill(bad, full), bad


def shorten(series: Series, origin: Tensor, count: int) -> Tensor:
    values, device = series.values.to(origin.dtype) - origin, origin.device
    lengths, bad = _lengths(series)
    # The bounds are numpy.linspace's, to the last bit. That takes float64, and a true division: torch would
    # multiply by the reciprocal of a constant, so `count` is passed as the tensor min(lengths, count).
    exact = lengths if origin.dtype == torch.float64 else lengths.cpu()
    step = exact.double() / exact.clamp(max=count)
    starts = (torch.arange(count, device=step.device) * step).long().to(device)
    edges = torch.cat([starts, lengths], -1)
    times = torch.arange(values.shape[-1], device=device).expand(edges.shape[0], 1, -1).contiguous()
    windows = torch.searchsorted(edges, times, right=True) - 1  # padding falls in one more window, which is dropped
    sums = values.new_zeros(*values.shape[:2], count + 1).scatter_add(-1, windows.expand_as(values), values)
    return (sums[..., :-1] / edges.diff()).masked_fill(bad, torch.nan)


class _Frame(NamedTuple):
    """A batch, clamped and multiplied by a power of two that brings each range into [0.5, 1)."""

    values: Tensor  # zero past a series' length, and throughout a bad series
    lengths: Tensor
    low: Tensor
    high: Tensor
    scale: Tensor
    bad: Tensor


def _frame(series: Series) -> _Frame:
    values = series.values.to(widest_float(series.values.device))
    lengths, bad = _lengths(series)
    if series.lengths is not None:
        values = torch.where(torch.arange(values.shape[-1], device=values.device) < lengths, values, values[..., :1])
    bad = bad | ~values.isfinite().all(-1, keepdim=True)
    if series.bounds is None:
        values = values.masked_fill(bad, 0)
        low, high = values.amin(-1, keepdim=True), values.amax(-1, keepdim=True)
    else:
        low, high = series.bounds[..., :1], series.bounds[..., 1:]
        bad = bad | ~(low.isfinite() & high.isfinite() & (low < high))
        low, high = torch.where(bad, 0, low), torch.where(bad, 0, high)
        values = values.masked_fill(bad, 0).clamp(low, high)
    half = (high / 2 - low / 2).detach()
    scale = torch.exp2(-2 - half.clamp(min=torch.finfo(half.dtype).tiny * 16).log2().floor())
    scale = scale.masked_fill(half == 0, 1)
    return _Frame(values * scale, lengths, low * scale, high * scale, scale, bad)


def _root(x: Tensor) -> Tensor:
    """A square root whose slope at 0 is 0."""
    if not x.requires_grad and not torch.is_grad_enabled():
        return x.sqrt()
    zero = x == 0
    return x.masked_fill(zero, 1).sqrt().masked_fill(zero, 0)


def _taps(lengths: Tensor, size: int, like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The two samples that each line blends, and the later one's weight. Whole numbers keep them exact."""
    position = ((2 * torch.arange(size, device=like.device) + 1) * lengths - size).clamp(min=0)
    early = position // (2 * size)
    late = torch.minimum(early + 1, lengths - 1)
    shape = (*like.shape[:2], size)
    return early.expand(shape), late.expand(shape), (position % (2 * size)).to(like.dtype) / (2 * size)


def _working_type(request: Request) -> torch.dtype:
    return torch.float64 if request.dtype == torch.float64 else torch.float32


class _Angles:
    """The cosine and sine of each image line."""

    def __init__(self, frame: _Frame, request: Request) -> None:
        span = frame.high - frame.low
        constant, width = span == 0, request.ceiling - request.floor
        span = span.masked_fill(constant, 1)

        def polar(at: Tensor) -> Tensor:
            # 1 - cos² cancels near the extremes; (1 + cos)(1 - cos), each measured from its own end, does not.
            x = frame.values.gather(-1, at)
            plus = (1 + request.floor) + width * ((x - frame.low) / span).masked_fill(constant, 0)
            minus = (1 - request.ceiling) + width * ((frame.high - x) / span).masked_fill(constant, 1)
            return torch.stack([(plus - minus) / 2, _root(plus * minus)])

        early, late, weight = _taps(frame.lengths, request.size, frame.values)
        self.cos, self.sin = torch.lerp(polar(early), polar(late), weight).to(_working_type(request))
        self.bad = frame.bad[..., None]

    def field(self, name: str, rows: slice) -> Tensor:
        cos, sin = self.cos[..., rows, None], self.sin[..., rows, None]
        first, second = (cos, -sin) if name == "gasf" else (sin, -cos)
        return torch.addcmul(first * self.cos[..., None, :], second, self.sin[..., None, :])


def _measure(rows: list[Tensor], columns: list[Tensor], norm: str) -> Tensor:
    """Each row state's distance to each column state, or under "l2" its square. States come component by component."""
    total = None
    for row, column in zip(rows, columns, strict=True):
        gap = row[..., :, None] - column[..., None, :]
        term = gap * gap if norm == "l2" else gap.abs()
        total = term if total is None else torch.maximum(total, term) if norm == "linf" else total + term
    assert total is not None
    return total


def _slices(count: int, elements_each: int) -> list[slice]:
    step = max(_BUDGET // elements_each, 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def _threshold(states: Tensor, counts: Tensor, request: Request) -> Tensor:
    """The distance that "point" or "distance" picks: a radix select on float32 bits, with no matrix kept."""
    count = states.shape[-1] - request.reach
    components = [states[..., k * request.time_delay :][..., :count].float() for k in range(request.dimension)]
    present = torch.arange(count, device=states.device) < counts

    def all_bits() -> Iterator[Tensor]:
        for rows in _slices(count, components[0].numel()):
            measures = _measure([component[..., rows] for component in components], components, request.norm)
            yield measures.view(torch.int32).masked_fill(~(present[..., rows, None] & present[..., None, :]), -1).flatten(2)

    prefix = torch.zeros(*states.shape[:2], 1, dtype=torch.int32, device=states.device)
    if request.rule == "distance":
        for bits in all_bits():
            prefix = torch.maximum(prefix, bits.amax(-1, keepdim=True))
    else:
        last = counts * counts - 1
        exact = last if widest_float(last.device) == torch.float64 else last.cpu()
        rank = (request.level * exact.double()).floor().long().to(last.device) // 100
        for shift in (24, 16, 8, 0):
            histogram = prefix.new_zeros(*prefix.shape[:2], 256, dtype=torch.int64)
            for bits in all_bits():
                digits = bits >> shift
                histogram.scatter_add_(-1, (digits & 255).long(), (digits >> 8 == prefix).long())
            passed = histogram.cumsum(-1) <= rank
            rank = rank - (histogram * passed).sum(-1, keepdim=True)
            prefix = prefix << 8 | passed.sum(-1, keepdim=True, dtype=torch.int32)
    measure = prefix.view(torch.float32).to(states.dtype)
    distance = measure.sqrt() if request.norm == "l2" else measure
    return distance * request.level / 100 if request.rule == "distance" else distance


class _States:
    """The two states that each image line blends, and what turns their distances into pixels."""

    def __init__(self, frame: _Frame, request: Request, wide: bool) -> None:
        working, self.request = _working_type(request), request
        low, high = frame.low.detach(), frame.high.detach()
        # A round origin shifts samples without rounding them, so ties stay ties.
        nearest = torch.zeros_like(low).clamp(low, high)
        states = frame.values - torch.where(low == high, low, (nearest * 256).trunc() / 256)
        counts = frame.lengths - request.reach
        early, late, weight = _taps(counts, request.size, states)
        self.early, self.late = (
            [states.gather(-1, at + k * request.time_delay).to(working) for k in range(request.dimension)]
            for at in (early, late)
        )
        self.weight, self.bad = weight.to(working), frame.bad[..., None]
        if request.binary:
            limit = request.level * frame.scale if request.rule == "fixed" else _threshold(states, counts, request)
            limit = limit * (1 + TIE_SHARE) + (frame.scale <= WIDE_SCALE) * (WIDE_TIE_SHARE * wide)
            self.limit = (limit * limit if request.norm == "l2" else limit).to(working)[..., None]
        else:
            span = (frame.high - frame.low).masked_fill(low == high, 1)
            self.unit = (frame.scale if request.rule == "raw" else span * request.diameter).to(working)[..., None]

    def field(self, name: str, rows: slice) -> Tensor:
        request = self.request

        def shade(mine: list[Tensor], theirs: list[Tensor]) -> Tensor:
            measure = _measure([component[..., rows] for component in mine], theirs, request.norm)
            if request.binary:
                return (measure <= self.limit).to(measure.dtype)
            return _root(measure) if request.norm == "l2" else measure

        across, down = self.weight[..., None, :], self.weight[..., rows, None]
        upper, lower = (torch.lerp(shade(mine, self.early), shade(mine, self.late), across) for mine in (self.early, self.late))
        plot = torch.lerp(upper, lower, down)
        return plot if request.binary else plot / self.unit


def _tables(angular: Series, embedded: Series, request: Request, names: list[str]) -> dict[str, _Angles | _States]:
    frame = _frame(angular)
    tables: dict[str, _Angles | _States] = {}
    if request.has_angles:
        tables["gasf"] = tables["gadf"] = _Angles(frame, request)
    if "rp" in names:
        tables["rp"] = _States(frame if embedded is angular else _frame(embedded), request, is_wide(embedded.values.dtype))
    return tables


def _field(table: _Angles | _States, name: str, rows: slice, request: Request) -> Tensor:
    return table.field(name, rows).masked_fill(table.bad, torch.nan).to(request.dtype)


def render(angular: Series, embedded: Series, request: Request, plot: Tensor | None) -> Tensor:
    """The images as one differentiable expression. `plot`, if given, stands in for the recurrence plots."""
    names = request.fields.split(",")
    painted = [name for name in names if name != "rp" or plot is None]
    tables = _tables(angular, embedded, request, painted)
    planes = [_field(tables[name], name, slice(None), request) if name in painted else plot for name in names]
    return torch.stack(planes, 2).flatten(1, 2).contiguous(memory_format=request.memory_format)  # type: ignore[arg-type]


def _part(series: Series, samples: slice) -> Series:
    values, lengths, bounds, shortest = series
    if bounds is not None and len(bounds) > 1:
        bounds = bounds[samples]
    return Series(values[samples], None if lengths is None else lengths[samples], bounds, shortest)


@torch.no_grad()
def paint(angular: Series, embedded: Series, request: Request, out: Tensor) -> None:
    names = request.fields.split(",")
    batch, channels, length = embedded.values.shape
    planes = out.unflatten(1, (channels, len(names)))
    for samples in _slices(batch, channels * max(length, request.size**2)):
        first = _part(angular, samples)
        tables = _tables(first, first if embedded is angular else _part(embedded, samples), request, names)
        for rows in _slices(request.size, len(first.values) * channels * request.size):
            for plane, name in enumerate(names):
                planes[samples, :, plane, rows] = _field(tables[name], name, rows, request)
