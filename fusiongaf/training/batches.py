"""A Split as tensors, from which batches are gathered."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from fusiongaf.data import Prepared, Split, prepare
from fusiongaf.imaging.backends.interface import widest_float
from fusiongaf.imaging.inputs import as_tensor

NO_LABEL = -1


class Batch:
    """Series (B, d, n), their class codes, and their lengths if those differ.

    It unpacks in that order. It is not a tuple, because Lightning would round a tuple's series to
    half precision along with the weights.
    """

    def __init__(self, x: Tensor, y: Tensor, lengths: Tensor | None = None) -> None:
        self.x = x
        self.y = y
        self.lengths = lengths

    def __iter__(self) -> Iterator[Tensor]:
        return (part for part in (self.x, self.y, self.lengths) if part is not None)

    def to(self, device: torch.device, non_blocking: bool = False) -> "Batch":
        x, *rest = self
        if x.dtype == torch.float64:
            x = x.to(widest_float(device))
        return Batch(*(part.to(device, non_blocking=non_blocking) for part in (x, *rest)))


class SeriesSet:
    """A map-style data set. Overlapping windows stay views of their recording.

    Attributes:
        values: The series (N, d, n) or, for windows, their recording (steps, d).
        offsets: For windows, the step at which each begins.
        lengths: Each series' length, or None if all are `width` long.
        codes: Each series' class, or `NO_LABEL`.
    """

    def __init__(self, source: Split | Prepared, codes: np.ndarray | None = None) -> None:
        self.offsets: Tensor | None = None
        self.lengths: Tensor | None = None
        if isinstance(source, Split) and source.windows:
            count = len(source)
            self.width = source.windows.length
            self.values = as_tensor("X", source.windows.recording.filled)
            self.offsets = torch.tensor(source.windows.offsets, dtype=torch.int64)
        else:
            prepared = source if isinstance(source, Prepared) else prepare(source)
            count = len(prepared.X)
            self.width = int(prepared.lengths.max())
            self.values = as_tensor("X", prepared.X)[..., : self.width]
            if prepared.lengths.min() < self.width:
                self.lengths = torch.tensor(prepared.lengths)
        self.codes = torch.full((count,), NO_LABEL) if codes is None else torch.tensor(codes)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def typical_length(self) -> int:
        """The median length."""
        return self.width if self.lengths is None else int(self.lengths.median())

    def tensors(self) -> dict[str, Tensor]:
        """The attributes that hold the data. Checkpoints hash their names and values."""
        parts = {name: getattr(self, name) for name in ("values", "offsets", "lengths", "codes")}
        return {name: part for name, part in parts.items() if part is not None}

    def take(self, rows: Tensor) -> Batch:
        rows = rows.to(self.values.device)
        if self.offsets is None:
            x = self.values[rows]
        else:
            x = self.values.unfold(0, self.width, 1)[self.offsets[rows]]
        lengths = None if self.lengths is None else self.lengths[rows]
        return Batch(x.contiguous(), self.codes[rows], lengths)

    def __getitems__(self, rows: Sequence[int]) -> Batch:
        """A DataLoader's batch. Row −1 is padding, which gets no label and so is never scored."""
        positions = torch.tensor(rows)
        batch = self.take(positions)
        batch.y[positions < 0] = NO_LABEL
        return batch

    def in_order(self, batch_size: int, device: torch.device) -> Iterator[Batch]:
        for rows in torch.arange(len(self)).split(batch_size):
            yield self.take(rows).to(device)

    def to_device(self, device: torch.device) -> None:
        """Move to a GPU if that takes under a quarter of its free memory."""
        if device.type != "cuda":
            return
        free_bytes, _ = torch.cuda.mem_get_info(device)
        if self.values.nbytes < free_bytes / 4:
            for name, part in self.tensors().items():
                setattr(self, name, part.to(device))
