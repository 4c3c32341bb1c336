"""A data set's recurrence measures as CSV, written a chunk of series at a time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TextIO

import numpy as np
import polars as pl
import torch
from torch import Tensor
from tqdm import tqdm

from fusiongaf.analysis.quantification import MEASURES, rqa
from fusiongaf.data import Dataset, Split, describe_roles
from fusiongaf.data.gaps import gaps_of, interpolate
from fusiongaf.data.validation import series_lengths
from fusiongaf.imaging.inputs import as_tensor
from fusiongaf.options.messages import Message, Option
from fusiongaf.report.predictions import origin_columns
from fusiongaf.report.text import csv_cell

_CHUNK_VALUES = 1 << 20
_WHOLE_NUMBERS = ("longest_diagonal", "longest_vertical")
_MISSING = "missing values"
_TOO_SHORT = "too short"


class Embedding(NamedTuple):
    time_delay: int
    dimension: int

    @property
    def min_length(self) -> int:
        """The samples for two states."""
        return (self.dimension - 1) * self.time_delay + 2

    def as_options(self) -> Message:
        return Message(
            Option("time_delay", self.time_delay), " ", Option("dimension", self.dimension)
        )


@dataclass
class MeasureCounts:
    """The rows that were written, and those of them that deserve a note."""

    rows: int = 0
    filled: int = 0
    with_gaps: int = 0
    too_short: int = 0


def to_device(values: np.ndarray, device: torch.device) -> Tensor:
    """Readings as a tensor. Apple's GPUs have no float64."""
    dtype = torch.float32 if device.type == "mps" else None
    return as_tensor("x", values).to(device, dtype)


class MeasureWriter:
    """Writes a row for each series and channel or, for multivariate plots, for each series.

    `options` are those of `rqa`. The embeddings that `write` gets take the place of their delay
    and dimension.
    """

    def __init__(
        self, dataset: Dataset, options: Mapping[str, Any], device: torch.device, *, fill_gaps: bool
    ) -> None:
        self.dataset = dataset
        self.options = dict(options)
        self.device = device
        self.fill_gaps = fill_gaps
        self.multivariate = bool(options.get("multivariate"))
        self.counts = MeasureCounts()
        # Bad options must fail before any work.
        self._rqa(np.zeros((1, dataset.train.shape[1], 2)), Embedding(1, 1), np.array([2]))

    def write(self, file: TextIO, embeddings: Sequence[Embedding]) -> MeasureCounts:
        """`embeddings` has one for each channel, or one alone for multivariate plots."""
        splits = self.dataset.splits
        _check_length(max(split.shape[2] for split in splits.values()), embeddings)
        # The two splits may differ in what they know of their series, but share one header.
        origins = [_origin_columns(split[:1], 0) for split in splits.values()]
        origin_names = list(dict.fromkeys(name for origin in origins for name in origin))

        total = sum(map(len, splits.values()))
        with tqdm(total=total, unit=" series", delay=1, disable=None, leave=False) as progress:
            for split_name, split in splits.items():
                size = max(_CHUNK_VALUES // math.prod(split.shape[1:]), 1)
                for first in range(0, len(split), size):
                    chunk = split[first : first + size]
                    origin = _origin_frame(chunk, first, origin_names)
                    if len(splits) > 1:
                        origin = origin.select(pl.lit(split_name).alias("split"), pl.all())
                    rows = self._rows(chunk, origin, embeddings)
                    file.write(rows.write_csv(include_header=self.counts.rows == 0))
                    self._count(rows)
                    progress.update(len(chunk))
        return self.counts

    def _rows(
        self, chunk: Split, origin: pl.DataFrame, embeddings: Sequence[Embedding]
    ) -> pl.DataFrame:
        lengths = series_lengths(chunk)
        gaps = gaps_of(chunk.X, lengths)
        values = _filled(chunk, gaps) if self.fill_gaps and gaps.any() else chunk.X
        frames = []
        for at, embedding in enumerate(embeddings):
            picked = slice(None) if self.multivariate else slice(at, at + 1)
            measures = self._measures(values[:, picked], lengths, gaps[:, picked], embedding)
            if not self.multivariate:
                name = csv_cell(chunk.channels[at])
                measures = measures.select(pl.lit(name).alias("channel"), pl.all())
            frames.append(origin.hstack(measures))
        by_series = np.arange(len(frames) * len(chunk)).reshape(len(frames), -1).T.ravel()
        return pl.concat(frames)[by_series]

    def _measures(
        self, values: np.ndarray, lengths: np.ndarray, gaps: np.ndarray, embedding: Embedding
    ) -> pl.DataFrame:
        """A row for each plot of `values`, which is (plots, channels in a state, time)."""
        is_short = lengths < embedding.min_length
        in_series = np.arange(values.shape[2]) < lengths[:, None, None]
        is_broken = (in_series & ~np.isfinite(values)).any(axis=(1, 2))
        measured = ~(is_short | is_broken)
        table = np.full((len(MEASURES), len(values)), np.nan)
        if measured.any():
            kept = values if measured.all() else values[measured]
            table[:, measured] = self._rqa(kept, embedding, lengths[measured])

        reason = pl.when(pl.Series(is_short)).then(pl.lit(_TOO_SHORT))
        frame = pl.DataFrame(dict(zip(MEASURES, table, strict=True)), nan_to_null=True)
        return frame.with_columns(pl.col(_WHOLE_NUMBERS).cast(pl.Int64)).select(
            pl.Series("length", lengths),
            pl.lit(embedding.dimension).alias("dimension"),
            pl.lit(embedding.time_delay).alias("time_delay"),
            pl.all(),
            n_missing=pl.Series(gaps.sum(axis=(1, 2))),
            reason=reason.when(pl.Series(is_broken)).then(pl.lit(_MISSING)),
        )

    def _rqa(self, values: np.ndarray, embedding: Embedding, lengths: np.ndarray) -> np.ndarray:
        """(measures, plots)."""
        longest = lengths.max()
        measures = rqa(
            to_device(values[:, :, :longest], self.device),
            lengths=None if lengths.min() == longest else lengths,
            **(self.options | embedding._asdict()),
        )
        return torch.stack(list(measures.values())).flatten(1).numpy(force=True)

    def _count(self, rows: pl.DataFrame) -> None:
        reasons = rows["reason"]
        self.counts.rows += len(rows)
        self.counts.filled += int((reasons.is_null() & (rows["n_missing"] > 0)).sum())
        self.counts.with_gaps += int((reasons == _MISSING).sum())
        self.counts.too_short += int((reasons == _TOO_SHORT).sum())


def _check_length(longest: int, embeddings: Sequence[Embedding]) -> None:
    """Refuse data of which no series could be measured."""
    shortest = min(embeddings, key=lambda embedding: embedding.min_length)
    if longest < shortest.min_length:
        problem = f"series of {longest} samples are too short for "
        need = f", which need {shortest.min_length}."
        raise ValueError(Message(problem, shortest.as_options(), need))


def _filled(chunk: Split, gaps: np.ndarray) -> np.ndarray:
    """The series with their gaps interpolated. A window may draw on the rows around it."""
    if chunk.windows:
        values = chunk.windows.build(filled=True)
        values[gaps.all(axis=2)] = np.nan  # There is nothing of the data in such a window.
        return values
    values = chunk.X.copy()
    interpolate(values, gaps)
    return values


def _origin_columns(chunk: Split, first: int) -> dict[str, list[Any]]:
    """Where each series comes from, and its label or target."""
    columns = origin_columns(chunk, np.arange(first, first + len(chunk)))
    if chunk.y is not None:
        columns["target" if "target" in describe_roles(chunk) else "label"] = chunk.y.tolist()
    return columns


def _origin_frame(chunk: Split, first: int, names: Sequence[str]) -> pl.DataFrame:
    texts: dict[str, list[str | None]] = {name: [None] * len(chunk) for name in names}
    for name, items in _origin_columns(chunk, first).items():
        texts[name] = [None if item is None else str(csv_cell(item)) for item in items]
    return pl.DataFrame(texts, schema=dict.fromkeys(names, pl.String))
