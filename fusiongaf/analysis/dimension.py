"""The dimension of an embedding, from false nearest neighbours (Kennel, Brown and Abarbanel)."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from fusiongaf.analysis.series import Batch, SeriesSet, scattered_steps
from fusiongaf.imaging import inputs
from fusiongaf.imaging.functional import SeriesLike
from fusiongaf.options.checks import OptionTypeError, check_float, check_int, must_be
from fusiongaf.options.messages import Message, Option

Count = TypeVar("Count", int, Tensor)

MAX_DIMENSION = 10
TOLERANCE = 0.015

# A longer series has so many of its states tested, against so many of the others.
MAX_QUERIES = 1024
MAX_CANDIDATES = 4096

# A neighbour is false if the next coordinate differs by more than _MAX_GROWTH times its distance,
# or takes it further away than _MAX_DISTANCE. Distances are in standard deviations.
_MAX_GROWTH = 10.0
_MAX_DISTANCE = 2.0
# States closer than the series' noise are not neighbours: they are repeats of one state. The noise
# is taken to lie in this range, since a map is as rough as white noise, and a formula has none.
_NOISE_RANGE = (0.01, 0.08)
_MIN_TESTED_STATES = 10

_DISTANCES_IN_BATCH = 1 << 21
_DISTANCES_IN_CACHE = 1 << 18
_LARGEST_DIMENSION = 100


def estimate_dimension(
    x: SeriesLike,
    time_delay: int | Sequence[int] | Tensor,
    *,
    max_dimension: int = MAX_DIMENSION,
    tolerance: float = TOLERANCE,
    lengths: Any = None,
) -> Tensor:
    """The first dimension at which the false nearest neighbours vanish: `(..., n)` to `(...)`.

    In noise they never do. The answer is then the first dimension that comes within `tolerance`
    of the fewest, with an `EmbeddingWarning`. A constant series gets 1.

    Args:
        x: Series with time last, on any device, or a list of unequal series. Samples that are not
            finite are gaps, and states that touch a gap are left out.
        time_delay: One delay, or one for each series, as `estimate_delay` gives them.
        max_dimension: The largest dimension to try, up to 100.
        tolerance: The share of false neighbours that counts as none.
        lengths: The length of each series along the first axis, if they are padded.

    Returns:
        Dimensions as int64, on the device of `x`.
    """
    tolerance = check_float("tolerance", tolerance, 0, 1)
    series = SeriesSet(x, lengths)
    shares = _false_shares(series, time_delay, max_dimension, stop_at=tolerance)
    shares = shares.nan_to_num(torch.inf)
    fewest = shares.amin(dim=1, keepdim=True)
    vanish = fewest <= tolerance
    series.warn(
        ~vanish.flatten(),
        "the false neighbours do not vanish, so the dimension with about the fewest is given. "
        "The series may be noisy, or too short.",
    )
    enough = shares <= torch.where(vanish, tolerance, fewest + tolerance)
    return (enough.byte().argmax(dim=1) + 1).reshape(series.shape)


def false_nearest_neighbors(
    x: SeriesLike,
    time_delay: int | Sequence[int] | Tensor,
    *,
    max_dimension: int = MAX_DIMENSION,
    lengths: Any = None,
) -> Tensor:
    """The share of states whose nearest neighbour is false, in each dimension from 1 up.

    `(..., n)` gives `(..., max_dimension)`, in float32. A share is NaN where fewer than ten states
    have a neighbour. The arguments are `estimate_dimension`'s.
    """
    series = SeriesSet(x, lengths)
    shares = _false_shares(series, time_delay, max_dimension, stop_at=-1)
    return shares.reshape(*series.shape, shares.shape[1])


def samples_needed(time_delay: Count) -> Count:
    """The fewest samples for a state, its next coordinate, and a neighbour over a delay away."""
    return 2 * time_delay + 2


def _false_shares(series: SeriesSet, time_delay: Any, max_dimension: int, stop_at: float) -> Tensor:
    """(series, max_dimension). After a share of `stop_at` or less, the rest are NaN."""
    max_dimension = check_int("max_dimension", max_dimension, maximum=_LARGEST_DIMENSION)
    delays = _as_delays(time_delay, series)
    shape = (len(series), max_dimension)
    shares = torch.full(shape, torch.nan, dtype=torch.float32, device=series.device)
    for rows, values in _batches(series):
        centred = values - values.nanmean(dim=1, keepdim=True)
        deviation = centred.square().nanmean(dim=1).sqrt()
        varies = deviation > 0
        shares[rows[~varies]] = 0
        rows = rows[varies]
        if not len(rows):
            continue
        search = _NeighborSearch(centred[varies] / deviation[varies, None], delays[rows])
        for column in range(max_dimension):
            found = search.next_share()
            shares[rows, column] = found
            unfinished = (found > stop_at).nonzero().flatten()
            if not len(unfinished):
                break
            if len(unfinished) < len(rows):
                search.keep(unfinished)
                rows = rows[unfinished]
    return shares


def _batches(series: SeriesSet) -> Iterator[Batch]:
    budget = _DISTANCES_IN_BATCH if series.device.type == "cpu" else 16 * _DISTANCES_IN_BATCH
    return series.batches(budget, alone_above=MAX_QUERIES, power=2)


def _as_delays(time_delay: Any, series: SeriesSet) -> Tensor:
    """A delay for each series, on their device."""
    if not isinstance(time_delay, list | tuple | range) and not getattr(time_delay, "ndim", 0):
        time_delay = min(check_int("time_delay", time_delay), 2**61)
    delays = inputs.as_tensor("time_delay", time_delay).cpu()
    if delays.numel() and (delays.is_floating_point() or delays.dtype == torch.bool):
        raise OptionTypeError(must_be("time_delay", "whole numbers", delays.dtype))
    if delays.ndim and delays.shape != series.shape:
        expected = f"one number, or one for each series, in shape {tuple(series.shape)}"
        raise ValueError(must_be("time_delay", expected, tuple(delays.shape)))
    delays = delays.long().expand(series.shape).flatten()
    if len(delays):
        check_int("time_delay", delays.min())
    series.require(samples_needed(delays), Message("its ", Option("time_delay", bare=True)))
    return delays.to(series.device)


def _dither(values: Tensor) -> Tensor:
    """Spread quantised readings over their step, or all their distances would be a step or more.

    A series counts as quantised if two samples in a row are equal.
    """
    changes = values.diff().abs_()
    is_quantised = (changes == 0).any(dim=1, keepdim=True)
    if not is_quantised.any():
        return values
    step = changes.where(changes > 0, torch.inf).amin(dim=1, keepdim=True)
    width = is_quantised * step.clamp(max=_NOISE_RANGE[1] * math.sqrt(12))
    uniform = np.random.default_rng(0).random(values.shape[1], np.float32) - 0.5
    return values + width * torch.from_numpy(uniform).to(values.device)


def _noise_level(values: Tensor) -> Tensor:
    """The deviation of white noise in each series, from the median of its fourth differences."""
    typical = values.diff(n=4).abs_().nanmedian(dim=1, keepdim=True).values
    # Such a difference has 70 times the variance, and the median of |N(0, 1)| is 0.6745.
    return (typical / (0.6745 * math.sqrt(70))).nan_to_num_().clamp_(*_NOISE_RANGE)


class _NeighborSearch:
    """Each query state's nearest candidate state, as both gain one coordinate after another.

    It keeps the squared distances of all pairs, so a further dimension adds only one term to each.
    Their unit is the series' noise. A pair that cannot be neighbours is infinitely far apart.
    """

    def __init__(self, values: Tensor, delays: Tensor) -> None:
        length = values.shape[1]
        values = _dither(values)
        noise = _noise_level(values)
        self.max_distances = _MAX_DISTANCE / noise
        # One gap is added at the end, for the states that reach past it.
        self.values = pad(values / noise, (0, 1), value=torch.nan)
        self.delays = delays[:, None]
        self.dimension = 0
        self.queries = scattered_steps(length, MAX_QUERIES, values.device)
        self.candidates = scattered_steps(length, MAX_CANDIDATES, values.device)
        self.distances = values.new_empty(len(values), len(self.queries), len(self.candidates))

    def keep(self, rows: Tensor) -> None:
        self.values = self.values[rows]
        self.delays = self.delays[rows]
        self.max_distances = self.max_distances[rows]
        for new, old in enumerate(rows.tolist()):
            if new != old:
                self.distances[new] = self.distances[old]
        self.distances = self.distances[: len(rows)]

    def next_share(self) -> Tensor:
        """Add a dimension, and return the share of false neighbours in it."""
        self._drop_last_states()
        queries = self._coordinate(self.queries, self.dimension)
        candidates = self._coordinate(self.candidates, self.dimension)
        next_queries = self._coordinate(self.queries, self.dimension + 1)
        next_candidates = self._coordinate(self.candidates, self.dimension + 1)
        squared, nearest = self._add_coordinate(
            queries.where((queries + next_queries).isfinite(), -torch.inf),
            candidates.where((candidates + next_candidates).isfinite(), torch.inf),
        )
        self.dimension += 1

        growth = (next_queries - next_candidates.gather(1, nearest)).square()
        is_false = growth > _MAX_GROWTH**2 * squared
        is_false |= squared + growth > self.max_distances.square()
        is_tested = squared.isfinite()
        n_tested = is_tested.sum(dim=1)
        shares = (is_false & is_tested).sum(dim=1).float() / n_tested
        return shares.where(n_tested >= _MIN_TESTED_STATES, torch.nan)

    def _drop_last_states(self) -> None:
        """Those whose next coordinate lies past the end of every series. One is always kept."""
        stop = self.values.shape[1] - 1 - (self.dimension + 1) * self.delays.min()
        self.queries = self.queries[: max(int((self.queries < stop).sum()), 1)]
        self.candidates = self.candidates[: max(int((self.candidates < stop).sum()), 1)]
        self.distances = self.distances[:, : len(self.queries), : len(self.candidates)]

    def _coordinate(self, starts: Tensor, index: int) -> Tensor:
        steps = (starts + index * self.delays).clamp_(max=self.values.shape[1] - 1)
        return self.values.gather(1, steps)

    def _add_coordinate(self, queries: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
        """Each query's squared distance to its nearest candidate, and that candidate's index."""
        if self.dimension == 0:
            self._rule_out_close_times()
        nearest = torch.empty_like(queries, dtype=torch.long)
        for rows, columns in self._tiles():
            distances = self.distances[rows, columns]
            scratch = queries[rows, columns, None] - candidates[rows, None, :]
            distances.addcmul_(scratch, scratch)
            torch.threshold(distances, 1, torch.inf, out=scratch)
            nearest[rows, columns] = _argmin(scratch)
        squared = self.distances.gather(2, nearest[..., None])[..., 0]
        return torch.threshold(squared, 1, torch.inf), nearest

    def _rule_out_close_times(self) -> None:
        """States within one delay of each other lie on one stretch of the path (Theiler window)."""
        self.distances.zero_()
        firsts = torch.searchsorted(self.candidates, self.queries - self.delays)
        lasts = torch.searchsorted(self.candidates, self.queries + self.delays, right=True) - 1
        offsets = torch.arange(max(int((lasts - firsts).max()), 0) + 1, device=firsts.device)
        band = torch.minimum(firsts[..., None] + offsets, lasts[..., None]).clamp_(min=0)
        penalty = torch.where(firsts <= lasts, torch.inf, 0.0).to(self.distances.dtype)
        self.distances.scatter_(2, band, penalty[..., None].expand_as(band))

    def _tiles(self) -> Iterator[tuple[slice, slice]]:
        """Some series and some of their queries: on a CPU, as many as stay in its cache."""
        n_series, n_queries, n_candidates = self.distances.shape
        size = self.distances.numel()
        if self.distances.is_cpu:
            size = _DISTANCES_IN_CACHE * torch.get_num_threads()
        series_step = max(size // (n_queries * n_candidates), 1)
        query_step = max(size // n_candidates, 1)
        for row in range(0, n_series, series_step):
            for column in range(0, n_queries, query_step):
                yield slice(row, row + series_step), slice(column, column + query_step)


def _argmin(values: Tensor) -> Tensor:
    """Along the last axis. On a CPU, NumPy's is vectorised and torch's is not."""
    if values.is_cpu:
        return torch.from_numpy(values.numpy().argmin(axis=-1))
    return values.argmin(dim=-1)
