"""A Split as tensors, from which batches are gathered."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fusiongaf.data import Prepared, Split, prepare
from fusiongaf.imaging.backends.interface import widest_float
from fusiongaf.imaging.inputs import as_tensor


class Batch:
    """Series (B, d, n), their class codes, and their lengths unless all fill the width. It unpacks in that order.

    It is no tuple, since Lightning would round a tuple's series to half precision along with the weights.
    """

    def __init__(self, x: Tensor, y: Tensor, lengths: Tensor | None = None) -> None:
        self.x, self.y, self.lengths = x, y, lengths

    def __iter__(self) -> Iterator[Tensor]:
        return (part for part in (self.x, self.y, self.lengths) if part is not None)

    def to(self, device: torch.device, non_blocking: bool = False) -> "Batch":
        x, *rest = self
        x = x.to(widest_float(device)) if x.dtype == torch.float64 else x
        return Batch(*(part.to(device, non_blocking=non_blocking) for part in (x, *rest)))


class SeriesSet:
    """A map-style data set. Overlapping windows stay views of their recording."""

    def __init__(self, source: Split | Prepared, codes: np.ndarray | None = None) -> None:
        self.offsets: Tensor | None = None
        self.lengths: Tensor | None = None
        if isinstance(source, Split) and source.windows:
            self.values = as_tensor("X", source.windows.recording.filled)
            self.offsets = torch.tensor(source.windows.offsets, dtype=torch.int64)
            count, self.width = len(source), source.windows.length
        else:
            ready = source if isinstance(source, Prepared) else prepare(source)
            count, self.width = len(ready.X), int(ready.lengths.max())
            self.values = as_tensor("X", ready.X)[..., : self.width]
            if ready.lengths.min() < self.width:
                self.lengths = torch.tensor(ready.lengths)
        self.codes = torch.full((count,), -1) if codes is None else torch.tensor(codes)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def typical_length(self) -> int:
        return self.width if self.lengths is None else int(self.lengths.median())

    def take(self, rows: Tensor) -> Batch:
        rows = rows.to(self.values.device)
        x = self.values[rows] if self.offsets is None else self.values.unfold(0, self.width, 1)[self.offsets[rows]]
        return Batch(x.contiguous(), self.codes[rows], None if self.lengths is None else self.lengths[rows])

    def __getitems__(self, rows: Sequence[int]) -> Batch:
        """For a DataLoader. Row −1 is a filler, whose code of −1 keeps it out of every score."""
        positions = torch.tensor(rows)
        batch = self.take(positions)
        batch.y[positions < 0] = -1
        return batch

    def in_order(self, batch_size: int, device: torch.device) -> Iterator[Batch]:
        return (self.take(rows).to(device) for rows in torch.arange(len(self)).split(batch_size))

    def settle_on(self, device: torch.device) -> Self:
        """Move to a GPU if that takes under a quarter of its free memory. Otherwise each batch is sent."""
        if device.type == "cuda" and self.values.nbytes < torch.cuda.mem_get_info(device)[0] / 4:
            vars(self).update({name: part.to(device) for name, part in vars(self).items() if isinstance(part, Tensor)})
        return self
