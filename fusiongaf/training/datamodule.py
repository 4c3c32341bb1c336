"""A Dataset as Lightning's data loaders."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, DistributedSampler

from fusiongaf.data import Dataset, Split, encode_labels, hold_out
from fusiongaf.training.batches import Batch, SeriesSet
from fusiongaf.training.recipes import whole


class FusionDataModule(LightningDataModule):
    """Batches of series, never of images, for `FusionModule`.

    Args:
        dataset: What `load` returns, or one Split to train on.
        validation: The share of the training series for `hold_out` to keep apart, or 0; or a Split.
        random_state: The seed of that choice. Every process of a run must have the same.
        num_workers: As in `DataLoader`. A batch is one gather, so workers rarely help.

    Attributes:
        classes: The training labels, sorted. A batch holds positions among them.
        n_channels, n_classes, length: For `FusionModule`'s arguments of those names.
    """

    def __init__(
        self,
        dataset: Dataset | Split,
        batch_size: int = 32,
        *,
        validation: float | Split = 0.2,
        random_state: int = 0,
        num_workers: int = 0,
    ) -> None:
        super().__init__()
        if not isinstance(dataset, Dataset | Split):
            raise TypeError(f"dataset must be a Dataset or a Split(X, y), got {type(dataset).__name__}.")
        train, self._test = (dataset, None) if isinstance(dataset, Split) else (dataset.train, dataset.test)
        self.batch_size, self.num_workers = whole("batch_size", batch_size, 2), num_workers
        self.classes: np.ndarray = encode_labels(train.y)[0]
        self.channels, self.n_channels, self.n_classes = train.channels, train.shape[1], len(self.classes)
        self._validation = validation if isinstance(validation, Split) else None
        if self._validation is None and validation:
            parts = hold_out(train, validation, random_state=whole("random_state", random_state, 0))  # type: ignore[arg-type]
            train, self._validation = train[parts.train], train[parts.test]
        self._train = self._labelled(train)
        self.length = self._train.typical_length

    def train_dataloader(self) -> DataLoader:
        each = math.ceil(len(self._train) / (self.trainer.world_size if self.trainer else 1))
        # A last batch of one series would break batch norm.
        return self._loader(self._train, shuffle=True, drop_last=each > 1 and each % self.batch_size == 1)

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        return [] if self._validation is None else self._scoring(self._validation)

    def test_dataloader(self) -> DataLoader:
        return self._scoring(self._test_split())

    def predict_dataloader(self) -> DataLoader:
        return self._loader(SeriesSet(self._test_split().with_channels(self.channels)))

    def _test_split(self) -> Split:
        if self._test is None:
            raise ValueError("the data has no test split. Score the held-out series with trainer.validate.")
        return self._test

    def _labelled(self, split: Split) -> SeriesSet:
        return SeriesSet(split.with_channels(self.channels), encode_labels(split.y, self.classes)[1])

    def _scoring(self, split: Split) -> DataLoader:
        series = self._labelled(split)
        processes, rank = (self.trainer.world_size, self.trainer.global_rank) if self.trainer else (1, 0)
        return self._loader(series, sampler=_EachOnce(series, processes, rank, shuffle=False))  # type: ignore[arg-type]

    def _loader(self, series: Any, **options: Any) -> DataLoader:
        return DataLoader(
            series, batch_size=self.batch_size, collate_fn=_as_gathered, num_workers=self.num_workers, **options
        )


def _as_gathered(batch: Any) -> Batch:
    return batch


class _EachOnce(DistributedSampler[int]):
    """Evens out the processes with fillers, where its parent would repeat series and so count them twice."""

    def __iter__(self) -> Iterator[int]:
        count = len(self.dataset)  # type: ignore[arg-type]
        return (row if row < count else -1 for row in range(self.rank, self.total_size, self.num_replicas))
