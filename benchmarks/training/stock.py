"""The usual way to train on such images: make them with pyts, store them, run stock Lightning."""

import logging
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, interpolate
from torch.utils.data import DataLoader, TensorDataset

from fusiongaf.networks import build_network
from fusiongaf.training.config import ModelConfig

BATCH_SIZE = 32
_SERIES_AT_ONCE = 64


def pyts_images(X: np.ndarray, config: ModelConfig) -> Tensor:
    """Full fields, resized a few series at a time, so that only the finished images pile up."""
    from pyts.image import GramianAngularField, RecurrencePlot

    transforms = (
        GramianAngularField(method="summation"),
        GramianAngularField(method="difference"),
        RecurrencePlot(dimension=config.dimension, time_delay=config.time_delay),
    )
    size = config.size
    channels = X.reshape(-1, X.shape[2])
    images = torch.empty(len(channels), len(transforms), size, size)
    for first in range(0, len(channels), _SERIES_AT_ONCE):
        rows = slice(first, first + _SERIES_AT_ONCE)
        for plane, transform in enumerate(transforms):
            fields = torch.from_numpy(transform.transform(channels[rows]))[:, None]
            images[rows, plane] = interpolate(fields, size, mode="bilinear")[:, 0]
    return images.view(len(X), -1, size, size)


def fit(
    config: ModelConfig,
    inputs: Tensor,
    codes: np.ndarray,
    steps: int,
    pretrained: bool,
    on_step: Callable[[], None] | None = None,
) -> Any:
    """Train with Lightning's defaults, less its logger, checkpoints and bar. Return the Trainer."""
    import pytorch_lightning as pl

    class StockModule(pl.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.network = build_network(
                config.network,
                planes=config.planes,
                classes=config.n_classes,
                size=config.size,
                pretrained=pretrained,
            )

        def forward(self, inputs: Tensor) -> Tensor:
            logits = self.network(inputs)
            return logits if config.imaged else logits.mean(2)  # InceptionTime has five members

        def training_step(self, batch: list[Tensor], index: int) -> Tensor:
            if on_step:
                on_step()
            inputs, labels = batch
            return cross_entropy(self(inputs), labels)

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return torch.optim.AdamW(self.parameters(), config.learning_rate)

    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    dataset = TensorDataset(inputs, torch.from_numpy(codes))
    loader = DataLoader(dataset, BATCH_SIZE, shuffle=True, drop_last=len(codes) > BATCH_SIZE)
    trainer = pl.Trainer(
        max_steps=steps,
        devices=1,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    with warnings.catch_warnings(action="ignore"):
        trainer.fit(StockModule(), loader)
    return trainer


def fit_and_predict(
    config: ModelConfig,
    X: np.ndarray,
    codes: np.ndarray,
    new: np.ndarray,
    steps: int,
    pretrained: bool,
) -> Tensor:
    trainer = fit(config, pyts_images(X, config), codes, steps, pretrained)
    loader = DataLoader(pyts_images(new, config), BATCH_SIZE)
    with warnings.catch_warnings(action="ignore"):
        return torch.cat(trainer.predict(trainer.lightning_module, loader)).argmax(1)
