"""Series as the estimates of the delay and the dimension read them: scaled, with NaN for gaps."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fusiongaf.imaging import inputs
from fusiongaf.imaging.backends.interface import widest_float
from fusiongaf.options.imaging import TIME_IS_LAST
from fusiongaf.options.messages import Message

MIN_SAMPLES = 16

_SAMPLES_AT_ONCE = 1 << 22
_MAX_SORTED_SAMPLES = 1 << 16
_OUTLIER_QUANTILE = 0.01


class EmbeddingWarning(UserWarning):
    """A series does not show a delay or a dimension, so its estimate is only the best on offer.

    Attributes:
        count: The number of such series.
        problem: The message, without their names.
    """

    count: int
    problem: str


class Batch(NamedTuple):
    """Some series, as float32 from 0 to 1, and their positions among all the series."""

    rows: Tensor
    values: Tensor


class SeriesSet:
    """The series of `(..., n)`, in the order of the flattened leading axes. They are not copied.

    A sample that is not finite is a gap, and so is every sample past a series' own length.

    Attributes:
        shape: The leading axes.
        counts: The finite samples of each series, on the CPU.
    """

    def __init__(self, x: Any, lengths: Any) -> None:
        x, lengths = inputs.as_series(x, lengths)
        self.shape = x.shape[:-1]
        self.device = x.device
        self._values = torch.atleast_2d(x.detach())
        self._ends = _flat_lengths(lengths, self._values)
        self.counts = torch.zeros_like(self._ends)
        if x.shape[-1]:
            self._find_gaps()
        self.require(MIN_SAMPLES, "an estimate")

    def __len__(self) -> int:
        return self.shape.numel()

    def name(self, row: int) -> str:
        """How a message refers to one series."""
        if not self.shape:
            return "x"
        index = np.unravel_index(row, tuple(self.shape))
        return f"x[{', '.join(map(str, index))}]"

    def require(self, needed: int | Tensor, purpose: str) -> None:
        """Refuse the first series that has fewer finite samples than it needs."""
        needed = torch.as_tensor(needed, device="cpu").expand_as(self.counts)
        for row in (self.counts < needed).nonzero().flatten()[:1].tolist():
            message = Message(
                f"{self.name(row)} is too short: it has {self.counts[row]} finite samples, and ",
                purpose,
                f" needs {needed[row]}. {TIME_IS_LAST}",
                kind="series-too-short",
            )
            raise ValueError(message)

    def warn(self, concerned: Tensor, problem: str) -> None:
        """Warn once of all the series in a mask."""
        rows = concerned.nonzero().flatten().tolist()
        if rows:
            subject = self.name(rows[0])
            if len(rows) > 1:
                subject = f"{len(rows)} of {len(self)} series, such as {subject}"
            warning = EmbeddingWarning(f"in {subject}, {problem}")
            warning.count = len(rows)
            warning.problem = problem
            warnings.warn(warning, stacklevel=3)

    def batches(self, budget: int, *, alone_above: int, power: int = 1) -> Iterator[Batch]:
        """Series of like length together, so many that count × length ** `power` fits `budget`.

        A series longer than `alone_above` has a batch of its own, which is exactly as long as it.
        """
        order = self._ends.argsort(descending=True, stable=True)
        start = 0
        while start < len(order):
            length = int(self._ends[order[start]])
            count = 1 if length > alone_above else max(budget // length**power, 1)
            rows = order[start : start + count]
            yield Batch(rows.to(self.device), _scale(self._read(rows, length)))
            start += count

    def _read(self, rows: Tensor, length: int) -> Tensor:
        """A copy of the first samples of some series, with NaN for every gap."""
        index = np.unravel_index(rows.numpy(), self._values.shape[:-1])
        values = self._values[..., :length][tuple(map(torch.tensor, index))]
        values = values.to(widest_float(self.device))
        values.nan_to_num_(torch.nan, torch.nan, torch.nan)
        ends = self._ends[rows]
        if ends.min() < length:
            steps = torch.arange(length, device=self.device)
            values.masked_fill_(steps >= ends[:, None].to(self.device), torch.nan)
        return values

    def _find_gaps(self) -> None:
        """Count the finite samples, and end each series at its last one."""
        length = self._values.shape[-1]
        count = max(_SAMPLES_AT_ONCE // length, 1)
        for start in range(0, len(self), count):
            rows = torch.arange(start, min(start + count, len(self)), device="cpu")
            gaps = self._read(rows, length).isnan()
            self.counts[rows] = length
            if gaps.any():
                self.counts[rows] -= gaps.sum(dim=1).cpu()
                self._ends[rows] = length - gaps.flip(1).byte().argmin(dim=1).cpu()


def typical(estimates: Tensor) -> int:
    """One delay or dimension for many series: the median, or the higher of the middle two."""
    if not estimates.numel():
        raise ValueError("x holds no series.")
    return int(estimates.flatten().sort().values[estimates.numel() // 2])


def scattered_steps(length: int, count: int, device: torch.device) -> Tensor:
    """Every step or, of more than `count`, one from each of `count` equal stretches.

    They are random, since even spacing could fall in step with a period. The seed is fixed.
    """
    if length <= count:
        return torch.arange(length, device=device)
    edges = np.arange(count + 1) * length // count
    return torch.from_numpy(np.random.default_rng(0).integers(edges[:-1], edges[1:])).to(device)


def _flat_lengths(lengths: Any, x: Tensor) -> Tensor:
    """Each series' length, on the CPU. `lengths` goes along the first axis, as in `fuse`."""
    if lengths is None:
        return torch.full((x.shape[:-1].numel(),), x.shape[-1], device="cpu")
    lengths = inputs.as_lengths(inputs.as_tensor("lengths", lengths).cpu(), x)
    return lengths.repeat_interleave(x.shape[1:-1].numel())


def _scale(values: Tensor) -> Tensor:
    """Each series from 0 to 1. Far outliers are clipped first, or they would take up the range."""
    low = values.nan_to_num(torch.inf).amin(dim=1, keepdim=True)
    high = values.nan_to_num(-torch.inf).amax(dim=1, keepdim=True)
    sample = values[:, scattered_steps(values.shape[1], _MAX_SORTED_SAMPLES, values.device)]
    levels = values.new_tensor([_OUTLIER_QUANTILE, 1 - _OUTLIER_QUANTILE])
    lower, upper = sample.nanquantile(levels, dim=1, keepdim=True, interpolation="nearest")
    spread = upper - lower
    low = torch.where(spread > 0, low.maximum(lower - spread), low)
    high = torch.where(spread > 0, high.minimum(upper + spread), high)
    # Halves, so that no difference overflows.
    half_range = torch.where(high > low, high / 2 - low / 2, 1)
    return values.clamp_(low, high).div_(2).sub_(low / 2).div_(half_range).float()
