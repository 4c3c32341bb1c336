"""The usual way, which the training and search benchmarks race: pyts images, stored, and a stock Lightning loop."""

import logging
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, interpolate
from torch.utils.data import DataLoader, TensorDataset

from fusiongaf.networks import build_network
from fusiongaf.training.recipes import Setup


def pyts_images(X: np.ndarray, setup: Setup) -> Tensor:
    """Full fields, resized, a few series at a time, so that only the finished images pile up."""
    from pyts.image import GramianAngularField, RecurrencePlot

    transforms = (
        GramianAngularField(method="summation"),
        GramianAngularField(method="difference"),
        RecurrencePlot(dimension=setup.dimension, time_delay=setup.time_delay),
    )
    rows = X.reshape(-1, X.shape[2])
    images = torch.empty(len(rows), 3, setup.size, setup.size)
    for first in range(0, len(rows), 64):
        for plane, transform in enumerate(transforms):
            fields = torch.from_numpy(transform.transform(rows[first : first + 64]))[:, None]
            images[first : first + 64, plane] = interpolate(fields, setup.size, mode="bilinear")[:, 0]
    return images.view(len(X), -1, setup.size, setup.size)


def fit(setup: Setup, images: Tensor, codes: np.ndarray, steps: int, pretrained: bool, on_step: Any = None) -> Any:
    """Lightning's defaults, less its logger, checkpoints and progress bar. Returns the Trainer."""
    import pytorch_lightning as pl

    class Stock(pl.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.network = build_network(setup.network, setup.planes, setup.n_classes, setup.size, pretrained)

        def forward(self, images: Tensor) -> Tensor:
            return self.network(images)

        def training_step(self, batch: list[Tensor], index: int) -> Tensor:
            if on_step:
                on_step()
            return cross_entropy(self(batch[0]), batch[1])

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return torch.optim.AdamW(self.parameters(), setup.learning_rate)

    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    loader = DataLoader(TensorDataset(images, torch.from_numpy(codes)), 32, shuffle=True, drop_last=len(codes) > 32)
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    trainer = pl.Trainer(max_steps=steps, devices=1, **quiet)
    with warnings.catch_warnings(action="ignore"):
        trainer.fit(Stock(), loader)
    return trainer


def fit_and_predict(
    setup: Setup, X: np.ndarray, codes: np.ndarray, new: np.ndarray, steps: int, pretrained: bool
) -> Tensor:
    trainer = fit(setup, pyts_images(X, setup), codes, steps, pretrained)
    with warnings.catch_warnings(action="ignore"):
        return torch.cat(trainer.predict(trainer.lightning_module, DataLoader(pyts_images(new, setup), 32))).argmax(1)
