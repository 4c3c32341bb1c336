"""A Dataset as Lightning's data loaders."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, DistributedSampler

from fusiongaf.data import Dataset, Split, encode_labels, hold_out
from fusiongaf.options.checks import check_int
from fusiongaf.training.batches import Batch, SeriesSet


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
        if isinstance(dataset, Split):
            dataset = Dataset(dataset)
        if not isinstance(dataset, Dataset):
            kind = type(dataset).__name__
            raise TypeError(f"dataset must be a Dataset or a Split(X, y), got {kind}.")
        train = dataset.train
        self.batch_size = check_int("batch_size", batch_size, minimum=2)
        self.num_workers = num_workers
        self.classes: np.ndarray = encode_labels(train.y)[0]
        self.channels = train.channels
        self.n_channels = train.shape[1]
        self.n_classes = len(self.classes)

        self._validation: Split | None = None
        if isinstance(validation, Split):
            self._validation = validation
        elif validation:
            seed = check_int("random_state", random_state, minimum=0)
            parts = hold_out(train, validation, random_state=seed)
            self._validation = train[parts.test]
            train = train[parts.train]
        self._train = self._labelled_set(train)
        self._test = dataset.test
        self.length = self._train.typical_length

    def train_dataloader(self) -> DataLoader:
        processes = self.trainer.world_size if self.trainer else 1
        per_process = math.ceil(len(self._train) / processes)
        # A last batch of one series would break batch norm.
        drop_last = per_process > 1 and per_process % self.batch_size == 1
        return self._loader(self._train, shuffle=True, drop_last=drop_last)

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        if self._validation is None:
            return []
        return self._evaluation_loader(self._validation)

    def test_dataloader(self) -> DataLoader:
        return self._evaluation_loader(self._test_split())

    def predict_dataloader(self) -> DataLoader:
        return self._loader(SeriesSet(self._test_split().with_channels(self.channels)))

    def _test_split(self) -> Split:
        if self._test is None:
            raise ValueError(
                "the data has no test split. Score the held-out series with trainer.validate."
            )
        return self._test

    def _labelled_set(self, split: Split) -> SeriesSet:
        _, codes = encode_labels(split.y, self.classes)
        return SeriesSet(split.with_channels(self.channels), codes)

    def _evaluation_loader(self, split: Split) -> DataLoader:
        series: Any = self._labelled_set(split)
        sampler = _PaddingSampler(
            series,
            num_replicas=self.trainer.world_size if self.trainer else 1,
            rank=self.trainer.global_rank if self.trainer else 0,
            shuffle=False,
        )
        return self._loader(series, sampler=sampler)

    def _loader(self, series: Any, **options: Any) -> DataLoader:
        return DataLoader(
            series,
            batch_size=self.batch_size,
            collate_fn=_already_collated,
            num_workers=self.num_workers,
            **options,
        )


def _already_collated(batch: Any) -> Batch:
    return batch


class _PaddingSampler(DistributedSampler[int]):
    """Evens out the processes with row −1. Its parent repeats series, which would count twice."""

    def __iter__(self) -> Iterator[int]:
        count = len(self.dataset)  # type: ignore[arg-type]
        for row in range(self.rank, self.total_size, self.num_replicas):
            yield row if row < count else -1
