"""The time delay of an embedding, from the average mutual information (Fraser and Swinney)."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from fusiongaf.analysis.series import Batch, SeriesSet, scattered_steps
from fusiongaf.imaging.functional import SeriesLike
from fusiongaf.options.checks import check_int

BINS = 32
MAX_PAIRS = 1 << 16

# The curve has levelled off at a delay if, up to _STRETCH times that delay, it loses no more
# than _FLATNESS of what it has lost since a delay of 1.
_STRETCH = 1.2
_FLATNESS = 0.03
# A noisy, slow series begins with a flat curve. That is no minimum: the curve must first have
# lost this share of its height, or the samples their correlation.
_LEAST_FALL = 0.1
_UNCORRELATED = 1 / math.e

_DELAY_PRECISION = 64  # past twice this delay, the step between delays is this part of one
_DISTINCT_LEVELS = 256  # values count as distinct if they differ at this resolution
_VALUES_IN_BATCH = 1 << 17


def estimate_delay(x: SeriesLike, *, max_delay: int | None = None, lengths: Any = None) -> Tensor:
    """The delay at the first minimum of the average mutual information: `(..., n)` to `(...)`.

    Where the curve only levels off, that counts as its minimum. A series whose consecutive
    samples are already uncorrelated, such as a map or white noise, gets 1. So does a constant one.

    Args:
        x: Series with time last, on any device, or a list of unequal series. Each needs 16 finite
            samples. The others are gaps, and pairs that touch a gap are left out.
        max_delay: The largest delay to try. It is never more than a quarter of a series' samples.
            A curve that is still falling there gives that delay, and an `EmbeddingWarning`.
        lengths: The length of each series along the first axis, if they are padded.

    Returns:
        Delays in samples, as int64 on the device of `x`.
    """
    series = SeriesSet(x, lengths)
    limits = series.counts // 4
    if max_delay is not None:
        limits = limits.clamp(max=min(check_int("max_delay", max_delay), 2**62))
    limits = limits.to(series.device)

    delays = torch.empty_like(limits)
    still_falling = torch.empty_like(limits, dtype=torch.bool)
    for batch in _batches(series):
        found, falling = _first_minimum(_Pairs(batch.values), limits[batch.rows])
        delays[batch.rows] = found
        still_falling[batch.rows] = falling
    series.warn(
        still_falling,
        "the mutual information is still falling at the largest delay that was tried, which is "
        "given in place of a minimum. The series may be too short, or have a trend.",
    )
    return delays.reshape(series.shape)


def mutual_information(
    x: SeriesLike, delays: Sequence[int] | Tensor, *, lengths: Any = None
) -> Tensor:
    """The average mutual information of each series with its later self, in nats.

    `(..., n)` gives `(..., len(delays))`, in float32. A delay that leaves no pair gives NaN.
    `x` and `lengths` are `estimate_delay`'s.
    """
    if not hasattr(delays, "__len__") or getattr(delays, "ndim", 1) != 1:
        raise TypeError(f"delays must be a sequence, such as range(50); got {delays!r}.")
    checked = [check_int("delays", delay, minimum=0) for delay in delays]
    series = SeriesSet(x, lengths)
    curves = torch.empty(len(series), len(checked), dtype=torch.float32, device=series.device)
    for batch in _batches(series):
        pairs = _Pairs(batch.values)
        for column, delay in enumerate(checked):
            curves[batch.rows, column] = _information(pairs.histogram(delay))
    return curves.reshape(*series.shape, len(checked))


def candidate_delays(largest: int) -> Iterator[int]:
    """Every delay from 1 to 128, and then ever fewer, each within 2% of the last."""
    delay = 1
    while delay <= largest:
        yield delay
        delay += max(delay // _DELAY_PRECISION, 1)


def _batches(series: SeriesSet) -> Iterator[Batch]:
    budget = _VALUES_IN_BATCH if series.device.type == "cpu" else 32 * _VALUES_IN_BATCH
    return series.batches(budget, alone_above=MAX_PAIRS)


class _Pairs:
    """Joint histograms of series and their delayed copies.

    A sample is shared between the two nearest bins (linear binning). With hard edges, the curve
    would be jagged, and its first minimum a matter of chance.
    """

    def __init__(self, values: Tensor) -> None:
        self.length = values.shape[1]
        # One gap is added at the end, for the pairs that reach past it.
        places = pad(values * (_count_bins(values) - 1), (0, 1), value=torch.nan)
        lower = places.nan_to_num().floor_().clamp_(max=BINS - 2)
        upper_share = places - lower
        self.lower_bins = lower.long()
        self.shares = torch.stack([1 - upper_share, upper_share]).nan_to_num_()
        self.starts = None
        if self.length > MAX_PAIRS:
            self.starts = scattered_steps(self.length, MAX_PAIRS, values.device)

    def keep(self, rows: Tensor) -> None:
        self.lower_bins = self.lower_bins[rows]
        self.shares = self.shares[:, rows]

    def histogram(self, delay: int) -> Tensor:
        """(series, BINS, BINS). Each sums to 1, or is NaN if there is no pair."""
        delay = min(delay, self.length)
        if self.starts is None:
            bins = [self.lower_bins[:, : self.length + 1 - delay], self.lower_bins[:, delay:]]
            shares = [self.shares[..., : self.length + 1 - delay], self.shares[..., delay:]]
        else:
            steps = [self.starts, (self.starts + delay).clamp_(max=self.length)]
            bins = [self.lower_bins[0].index_select(0, own)[None] for own in steps]
            shares = [self.shares.gather(2, own.expand(2, 1, -1)) for own in steps]
        cells = bins[1].add(bins[0], alpha=BINS)
        counts = self.shares.new_zeros(len(cells), BINS * BINS)
        for row, column in itertools.product(range(2), repeat=2):
            corner = counts[:, row * BINS + column :]
            corner.scatter_add_(1, cells, shares[0][row] * shares[1][column])
        return counts.div_(counts.sum(dim=1, keepdim=True)).view(-1, BINS, BINS)


def _count_bins(values: Tensor) -> Tensor:
    """No more bins than distinct values. With more, each value would tell the next at any delay."""
    levels = (values * (_DISTINCT_LEVELS - 1)).round_().nan_to_num_().long()
    seen = values.new_zeros(len(values), _DISTINCT_LEVELS).scatter_(1, levels, 1.0)
    return seen.sum(dim=1, keepdim=True).clamp_(max=BINS)


def _entropy(probabilities: Tensor) -> Tensor:
    return -probabilities.clamp(min=1e-30).log_().mul_(probabilities).sum(dim=1)


def _information(joint: Tensor) -> Tensor:
    marginals = _entropy(joint.sum(dim=1)) + _entropy(joint.sum(dim=2))
    return (marginals - _entropy(joint.flatten(1))).clamp_(min=0)


def _is_uncorrelated(joint: Tensor) -> Tensor:
    """Whether the correlation is under 1/e. That of a constant series counts as 0."""
    centres = torch.arange(BINS, dtype=joint.dtype, device=joint.device)
    first = joint.sum(dim=2)
    deviations = centres - (first * centres).sum(dim=1, keepdim=True)
    variance = (first * deviations.square()).sum(dim=1)
    mean_square_change = (joint * (centres[:, None] - centres).square()).sum(dim=(1, 2))
    return mean_square_change >= 2 * (1 - _UNCORRELATED) * variance


def _first_minimum(pairs: _Pairs, limits: Tensor) -> tuple[Tensor, Tensor]:
    """Each series' delay, and whether its curve was still falling at its limit.

    The curves grow a delay at a time, and only for the series that have no answer yet.
    """
    candidates = list(candidate_delays(int(limits.max())))
    delays = torch.tensor(candidates, device=limits.device)
    curves = pairs.shares.new_full((len(limits), len(delays)), torch.inf)
    uncorrelated = torch.zeros_like(curves, dtype=torch.bool)
    chosen = torch.full_like(limits, -1)
    active = torch.arange(len(limits), device=limits.device)
    start = 0
    for end, delay in enumerate(candidates):
        joint = pairs.histogram(delay)
        in_reach = delay <= limits[active]
        information = _information(joint).nan_to_num_(torch.inf)
        curves[active, end] = information.where(in_reach, torch.inf)
        uncorrelated[active, end] = _is_uncorrelated(joint)
        if end == 0:
            chosen[uncorrelated[:, 0]] = 0
        while delay >= _STRETCH * candidates[start]:
            is_level, lowest = _judge_stretch(curves, uncorrelated, start, end)
            chosen = torch.where(is_level & (chosen < 0) & (delay <= limits), lowest, chosen)
            start += 1

        unfinished = ((chosen[active] < 0) & in_reach).nonzero().flatten()
        if not len(unfinished):
            break
        if len(unfinished) <= 0.75 * len(active):
            pairs.keep(unfinished)
            active = active[unfinished]

    lowest = curves.argmin(dim=1)
    last = torch.searchsorted(delays, limits, right=True) - 1
    return delays[chosen.where(chosen >= 0, lowest)], (chosen < 0) & (lowest == last)


def _judge_stretch(
    curves: Tensor, uncorrelated: Tensor, start: int, end: int
) -> tuple[Tensor, Tensor]:
    """Whether each curve stops falling from `start` to `end`, and its lowest point there."""
    lowest, offsets = curves[:, start : end + 1].min(dim=1)
    fall = curves[:, 0] - curves[:, start]
    has_fallen = (fall >= _LEAST_FALL * curves[:, 0]) | uncorrelated[:, start]
    is_level = (curves[:, start] - lowest <= _FLATNESS * fall) & ~uncorrelated[:, end]
    return has_fallen & (is_level | (offsets == 0)), start + offsets
