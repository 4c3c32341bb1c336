"""A Split through an extractor, a bounded batch at a time, here or on joblib's workers."""

import itertools
import time
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import joblib
import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from fusiongaf.data import Prepared, Split, prepare
from fusiongaf.features.extractor import FeatureExtractor
from fusiongaf.features.part import Batch
from fusiongaf.features.precision import full_precision
from fusiongaf.options.messages import Message, Option

_MAX_SERIES = 256
_MAX_VALUES = 1 << 22
_LONG_WAIT_SECONDS = 180

# A channel's image features take about as much memory as this many samples do in the other parts.
_VALUES_FOR_IMAGES = 2048


def to_batch(extractor: FeatureExtractor, series: Prepared) -> tuple[Batch, np.ndarray]:
    """The series scaled, on the extractor's device; and which of them each row of the batch is."""
    order = np.argsort(series.lengths, kind="stable")
    lengths, counts = np.unique(series.lengths, return_counts=True)
    batch = []
    for length, rows in zip(lengths, np.split(order, counts.cumsum()[:-1]), strict=True):
        x = torch.from_numpy(series.X[rows, :, :length])
        batch.append(extractor.scale_channels(x).to(extractor.device))
    return batch, order


def batch_size(extractor: FeatureExtractor, length: int) -> int:
    """How many series of this length to hold at once."""
    values = extractor.config.n_channels * (length + _VALUES_FOR_IMAGES)
    return min(max(1, _MAX_VALUES // values), _MAX_SERIES)


@dataclass(frozen=True)
class BatchRunner:
    """Where batches run, and whether a progress bar shows on a terminal."""

    n_jobs: int | None = None
    verbose: bool = False

    def measure(
        self, extractor: FeatureExtractor, split: Split, names: Collection[str] | None = None
    ) -> dict[str, Tensor]:
        """Some parts' features, or all parts', before standardisation. It holds them all."""
        batches = list(self._run(extractor, split, names))
        return {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}

    def features(self, extractor: FeatureExtractor, split: Split) -> Iterator[Tensor]:
        """The standardised features of consecutive batches of series."""
        for measured in self._run(extractor, split, names=None):
            yield extractor.standardise(measured)

    def _run(
        self, extractor: FeatureExtractor, split: Split, names: Collection[str] | None
    ) -> Iterator[dict[str, Tensor]]:
        workers = joblib.effective_n_jobs(self.n_jobs)
        size = min(batch_size(extractor, split.shape[2]), max(1, -(-len(split) // workers)))
        chunks = split.chunks(size)
        bar = tqdm(
            total=len(split),
            desc="features",
            unit=" series",
            leave=False,
            delay=1,
            disable=None if self.verbose else True,
        )
        # One batch for each worker at a time, so that results never pile up.
        timer = _WaitTimer(len(split))
        with bar, joblib.Parallel(workers, max_nbytes=None) as parallel:
            while round_of_chunks := list(itertools.islice(chunks, workers)):
                tasks = [
                    joblib.delayed(_measure)(extractor, prepare(chunk), names)
                    for chunk in round_of_chunks
                ]
                yield from parallel(tasks)
                count = sum(len(chunk) for chunk in round_of_chunks)
                bar.update(count)
                timer.update(count)


class _WaitTimer:
    """Warns once if, at the pace so far, the remaining series will take long."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.done = 0
        self.start = time.monotonic()
        self.has_judged = False

    def update(self, count: int) -> None:
        self.done += count
        elapsed = time.monotonic() - self.start
        # The first batches also pay for compiling and for starting workers.
        if self.has_judged or elapsed < _LONG_WAIT_SECONDS / 20:
            return
        self.has_judged = True
        remaining = elapsed / self.done * (self.total - self.done)
        if remaining > _LONG_WAIT_SECONDS:
            message = Message(
                f"the features of {self.total:,} series will take about {remaining / 60:,.0f} more "
                "minutes. Quicker choices: a smaller ",
                Option("size"),
                ", fewer ",
                Option("blocks"),
                ", fewer series, or a GPU.",
                kind="long-fit",
            )
            warnings.warn(message, stacklevel=2)


def _measure(
    extractor: FeatureExtractor, series: Prepared, names: Collection[str] | None
) -> dict[str, Tensor]:
    with full_precision(extractor.device):
        batch, order = to_batch(extractor, series)
        measured = extractor.measure(batch, names)
    if len(batch) == 1:
        return measured
    rows = torch.from_numpy(order.argsort()).to(extractor.device)
    return {name: values[rows] for name, values in measured.items()}
