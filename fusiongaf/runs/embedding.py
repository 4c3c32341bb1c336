"""Choose one delay and one dimension for each channel of a data set, for `rqa`."""

import math
import statistics
import warnings
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from fusiongaf.analysis.delay import estimate_delay
from fusiongaf.analysis.dimension import estimate_dimension, samples_needed
from fusiongaf.analysis.series import MIN_SAMPLES, EmbeddingWarning, scattered_steps, typical
from fusiongaf.data import Split
from fusiongaf.options.messages import Message, Option
from fusiongaf.report.measures import Embedding, to_device
from fusiongaf.runs.source import Note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_SAMPLED_SERIES = 64
_MAX_SAMPLED_VALUES = 1 << 24
_MAX_PLOTTED_CHANNELS = 16


class EmbeddingChooser:
    """Takes the median of the estimates for a sample of the series.

    All of a channel's series then share one embedding, so that their measures can be compared.
    """

    def __init__(self, split: Split, device: torch.device, note: Note) -> None:
        self.split = split
        self.device = device
        self.note = note
        self.delays: list[int] = []
        self.dimensions: list[int] = []
        self.unusable: set[int] = set()

    def choose(
        self, time_delay: int | None, dimension: int | None, multivariate: bool
    ) -> list[Embedding]:
        """An embedding for each channel, or one for them all. What is None is estimated."""
        channels = range(len(self.split.channels))
        self.delays = [time_delay or self._estimate(at, estimate_delay) for at in channels]
        if multivariate and time_delay is None:
            varying = [self.delays[at] for at in channels if at not in self.unusable]
            self.delays = [statistics.median_high(varying or [1]) for _ in channels]
        self.dimensions = [dimension or self._estimate_dimension(at) for at in channels]

        names = self.split.channels
        for at in sorted(self.unusable):
            self.note(f"{names[at]}: the series are constant or too short, so auto takes 1.")
        embeddings = list(map(Embedding, self.delays, self.dimensions))
        if multivariate:
            # Each sample of a state brings a coordinate for every channel.
            shared = dimension or math.ceil(max(self.dimensions) / len(channels))
            names = ["all channels together"]
            embeddings = [Embedding(self.delays[0], shared)]
        if time_delay is None or dimension is None:
            for name, embedding in zip(names, embeddings, strict=True):
                self.note(Message(f"{name}: using ", embedding.as_options(), "."))
        return embeddings

    def plot(self) -> "Figure":
        """Both curves of each channel, with the choices marked."""
        from fusiongaf.report.embedding import ChannelEmbedding, plot_embeddings

        channels: list[ChannelEmbedding] = []
        for at, name in enumerate(self.split.channels):
            series = self._usable(at, samples_needed(self.delays[at]))
            if len(series) and len(channels) < _MAX_PLOTTED_CHANNELS:
                channels.append(
                    ChannelEmbedding(name, series, self.delays[at], self.dimensions[at])
                )
        if not channels:
            problem = " has nothing to draw: the series are constant or too short."
            raise ValueError(Message(Option("plot"), problem))
        if len(channels) < len(self.split.channels):
            self.note(f"the plot shows {len(channels)} of {len(self.split.channels)} channels.")
        return plot_embeddings(channels)

    @cached_property
    def _sample(self) -> np.ndarray:
        affordable = _MAX_SAMPLED_VALUES // math.prod(self.split.shape[1:])
        count = min(max(affordable, 1), _MAX_SAMPLED_SERIES)
        return self.split[scattered_steps(len(self.split), count, torch.device("cpu")).numpy()].X

    def _usable(self, channel: int, needed: int = 0) -> Tensor:
        """The channel's sampled series that are long enough, and not constant."""
        series = self._sample[:, channel]
        long_enough = np.isfinite(series).sum(axis=1) >= max(needed, MIN_SAMPLES)
        varies = np.fmin.reduce(series, axis=1) < np.fmax.reduce(series, axis=1)
        return to_device(series[long_enough & varies], self.device)

    def _estimate_dimension(self, channel: int) -> int:
        delay = self.delays[channel]
        estimate = partial(estimate_dimension, time_delay=delay)
        return self._estimate(channel, estimate, samples_needed(delay))

    def _estimate(self, channel: int, estimate: Callable[[Tensor], Tensor], needed: int = 0) -> int:
        name = self.split.channels[channel]
        needed = max(needed, MIN_SAMPLES)
        if self.split.shape[2] < needed:
            problem = (
                f"auto needs series of {needed} samples, and these have {self.split.shape[2]}."
            )
            advice = (" Give numbers for ", Option("time_delay"), " and ", Option("dimension"), ".")
            raise ValueError(Message(problem, *advice))
        series = self._usable(channel, needed)
        if not len(series):
            self.unusable.add(channel)
            return 1
        with warnings.catch_warnings(record=True, action="always") as caught:
            estimates = estimate(series)
        # A few doubtful series do not move the median.
        for warning in (entry.message for entry in caught):
            if isinstance(warning, EmbeddingWarning) and 2 * warning.count >= len(series):
                self.note(f"{name}: {warning.problem}")
        return typical(estimates)
