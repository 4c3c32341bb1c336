"""The fusion networks as a LightningModule, for a Trainer of the user's own."""

import os
from collections import deque
from collections.abc import Callable, Sequence, Sized
from dataclasses import asdict
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.nn.functional import nll_loss
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader, IterableDataset
from torchmetrics import MeanMetric, MetricCollection, classification

from fusiongaf.options.checks import must_be
from fusiongaf.training.batches import NO_LABEL, Batch
from fusiongaf.training.checkpoint import stored_config
from fusiongaf.training.config import resolve_config
from fusiongaf.training.model import SeriesNetwork, divergence_error
from fusiongaf.training.preparation import (
    BATCH_NORM_BATCHES,
    SHORT_RUN_STEPS,
    prepare_network,
    update_batch_norm,
)


class FusionModule(LightningModule):
    """Series in, log-probabilities out.

    A batch is `FusionDataModule`'s, `(x, y)` or `(x, y, lengths)`.

    It logs `train_loss`, and `loss`, `accuracy` and `macro_f1` after `val_` or `test_`.
    `scores["val"]` and `scores["test"]` hold the latest of those, with each class's `precision`,
    `recall` and `f1`, and `confusion`.

    Args:
        class_weight: One number for each class.
        optimizer: Makes the optimiser from the parameters, in place of the recipe's.
        scheduler: Makes a scheduler, or Lightning's dict for one, from the optimiser.
        options: `FusionClassifier`'s, for the imaging and the recipe; `length`, to fit the
            embedding to; and `warp_share`, in place of the one that is measured.
    """

    def __init__(
        self,
        network: str,
        n_channels: int,
        n_classes: int,
        size: int | None = None,
        recipe: str = "tuned",
        *,
        pretrained: bool | str | os.PathLike[str] = True,
        class_weight: Sequence[float] | None = None,
        optimizer: Callable[[Any], Optimizer] | None = None,
        scheduler: Callable[[Optimizer], Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        config = resolve_config(
            network, n_channels=n_channels, n_classes=n_classes, size=size, recipe=recipe, **options
        )
        # Plain values, so that a checkpoint loads with weights_only=True.
        self.save_hyperparameters(asdict(config))
        if isinstance(pretrained, os.PathLike):
            pretrained = os.fspath(pretrained)
        self.model = SeriesNetwork(config, pretrained)
        if class_weight is not None:
            if len(class_weight) != n_classes:
                expected = f"{n_classes} numbers, one for each class"
                raise ValueError(must_be("class_weight", expected, class_weight))
            self.model.class_weight.copy_(torch.as_tensor(class_weight))
        self.make_optimizer = optimizer or config.make_optimizer
        self.make_scheduler = scheduler
        self.metrics = _make_metrics(config.n_classes)
        self.mean_loss = MeanMetric(nan_strategy="error")
        self.scores: dict[str, dict[str, Tensor]] = {}
        self._recent_batches: deque[Batch] = deque(maxlen=BATCH_NORM_BATCHES)

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        return self.model(x, lengths)

    def loss(self, batch: Any) -> Tensor:
        return self.model.loss(Batch(*batch))

    def calibrate(self, x: Tensor, y: Tensor, lengths: Tensor | None = None) -> None:
        """Measure these training series. `fit` does so itself for a map-style data set."""

        def take(rows: Tensor) -> Batch:
            return Batch(*(part[rows] for part in Batch(x, y, lengths)))

        self._prepare(take, len(x))

    def _prepare(self, take: Callable[[Tensor], Batch], count: int) -> None:
        prepare_network(self.model, take, count)
        self.hparams.update(asdict(self.model.config))

    def on_train_start(self) -> None:
        if self.model.calibrated:
            return
        loader: Any = self.trainer.train_dataloader
        if not _is_indexable(loader):
            raise ValueError(
                "these training data cannot be sampled by position: "
                "call module.calibrate(x, y) first."
            )

        def take(rows: Tensor) -> Batch:
            (batch,) = DataLoader(
                loader.dataset, batch_sampler=[rows.tolist()], collate_fn=loader.collate_fn
            )
            return Batch(*batch)

        self._prepare(take, len(loader.dataset))

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        batch = Batch(*batch)
        loss = self.loss(batch)
        if not loss.isfinite():
            raise divergence_error(self.global_step + 1)
        self.log("train_loss", loss, prog_bar=True, batch_size=len(batch.x))
        if self.global_step < SHORT_RUN_STEPS:
            self._recent_batches.append(batch)
        else:
            self._recent_batches.clear()
        return loss

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        # This comes before the last validation, and before the checkpoint that follows it.
        is_short_run = self.global_step < SHORT_RUN_STEPS
        if is_short_run and self.global_step == self.trainer.estimated_stepping_batches:
            self._update_batch_norm()

    def on_train_end(self) -> None:
        self._update_batch_norm()  # for a run that stopped early

    def _update_batch_norm(self) -> None:
        if self._recent_batches:
            update_batch_norm(self.model, self._recent_batches, self.global_step)
            self._recent_batches.clear()

    def validation_step(self, batch: Any, batch_idx: int) -> None:
        batch = Batch(*batch)
        log_proba = self(batch.x, batch.lengths)
        self.metrics.update(log_proba.argmax(1), batch.y)
        losses = nll_loss(log_proba, batch.y, reduction="none", ignore_index=NO_LABEL)
        self.mean_loss.update(losses, weight=batch.y != NO_LABEL)

    def test_step(self, batch: Any, batch_idx: int) -> None:
        self.validation_step(batch, batch_idx)

    def predict_step(self, batch: Any, batch_idx: int) -> Tensor:
        """Probabilities. The batch needs no labels."""
        parts = [batch] if isinstance(batch, Tensor) else list(batch)
        lengths = parts[2] if len(parts) > 2 else None
        return self(parts[0], lengths).exp()

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def _log_scores(self, stage: str) -> None:
        scores = self.metrics.compute() | {"loss": self.mean_loss.compute()}
        self.scores[stage] = scores
        self.metrics.reset()
        self.mean_loss.reset()
        logged = {f"{stage}_{name}": scores[name] for name in ("loss", "accuracy", "macro_f1")}
        self.log_dict(logged, prog_bar=True, sync_dist=True)

    def configure_optimizers(self) -> Any:
        optimizer = self.make_optimizer(self.parameters())
        if self.make_scheduler:
            return {"optimizer": optimizer, "lr_scheduler": self.make_scheduler(optimizer)}
        config = self.model.config
        total_steps = self.trainer.estimated_stepping_batches
        scheduler = LambdaLR(optimizer, lambda step: config.lr_factor(step, total_steps))
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # The checkpoint holds all weights, so loading it must not fetch pretrained ones.
        checkpoint["hyper_parameters"] = dict(self.hparams) | {"pretrained": False}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        stored = stored_config(checkpoint["hyper_parameters"])
        self.model.set_config(self.model.config.resumed_from(stored))
        self.hparams.update(asdict(self.model.config))


def _is_indexable(loader: Any) -> bool:
    if not isinstance(loader, DataLoader) or loader.batch_sampler is None:
        return False
    return isinstance(loader.dataset, Sized) and not isinstance(loader.dataset, IterableDataset)


def _make_metrics(classes: int) -> MetricCollection:
    common: dict[str, Any] = {
        "num_classes": classes,
        "ignore_index": NO_LABEL,
        "validate_args": False,
    }
    metrics: dict[str, Any] = {
        "accuracy": classification.MulticlassAccuracy(average="micro", **common),
        "macro_f1": classification.MulticlassF1Score(average="macro", **common),
        "precision": classification.MulticlassPrecision(average=None, **common),
        "recall": classification.MulticlassRecall(average=None, **common),
        "f1": classification.MulticlassF1Score(average=None, **common),
        "confusion": classification.MulticlassConfusionMatrix(**common),
    }
    return MetricCollection(metrics, compute_groups=False)
