"""The fusion networks as a LightningModule, for a Trainer of the user's own."""

import os
from collections.abc import Callable, Sequence, Sized
from dataclasses import asdict
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.nn.functional import nll_loss
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader
from torchmetrics import MeanMetric, MetricCollection, classification

from fusiongaf.training.batches import Batch
from fusiongaf.training.model import SeriesNetwork, diverged
from fusiongaf.training.recipes import settle


class FusionModule(LightningModule):
    """Series in, log-probabilities out. A batch is `FusionDataModule`'s, `(x, y)` or `(x, y, lengths)`.

    It logs `train_loss`; and `val_` or `test_` with `loss`, `accuracy` and `macro_f1`. `scores["val"]` and
    `scores["test"]` hold the latest of those, with each class's `precision`, `recall` and `f1`, and `confusion`.

    Args:
        class_weight: One number for each class.
        optimizer: Makes the optimiser from the parameters, in place of the recipe's.
        scheduler: Makes a scheduler, or Lightning's dict for one, from the optimiser, in place of the recipe's.
        options: `FusionClassifier`'s, for the imaging and the recipe; and `length`, to fit the embedding to.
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
        setup = settle(network, n_channels, n_classes, size, recipe, **options)
        # Plain values, so that a checkpoint loads with weights_only=True; it then has no need of pretrained weights.
        self.save_hyperparameters(asdict(setup))
        self.model = SeriesNetwork(setup, os.fspath(pretrained) if isinstance(pretrained, os.PathLike) else pretrained)
        if class_weight is not None:
            if len(class_weight) != n_classes:
                raise ValueError(f"class_weight needs {n_classes} numbers, one for each class; got {class_weight!r}.")
            self.model.class_weight.copy_(torch.as_tensor(class_weight))
        self.make_optimizer, self.make_scheduler = optimizer or setup.optimizer, scheduler
        self.metrics, self.mean_loss = _metrics(setup.n_classes), MeanMetric(nan_strategy="error")
        self.scores: dict[str, dict[str, Tensor]] = {}

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        return self.model(x, lengths)

    def loss(self, batch: Any) -> Tensor:
        return self.model.loss(Batch(*batch))

    def calibrate(self, x: Tensor, y: Tensor, lengths: Tensor | None = None) -> None:
        """Learn the input statistics from these training series. `fit` does so itself for a map-style data set."""
        self.model.calibrate(lambda rows: Batch(*(part[rows] for part in Batch(x, y, lengths))), len(x))

    def on_train_start(self) -> None:
        if self.model.calibrated:
            return
        loader = self.trainer.train_dataloader
        if not (isinstance(loader, DataLoader) and loader.batch_sampler is not None and _indexed(loader.dataset)):
            raise ValueError("these training data cannot be sampled by position: call module.calibrate(x, y) first.")

        def take(rows: Tensor) -> Batch:
            (batch,) = DataLoader(loader.dataset, batch_sampler=[rows.tolist()], collate_fn=loader.collate_fn)
            return Batch(*batch)

        self.model.calibrate(take, len(loader.dataset))  # type: ignore[arg-type]

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        batch = Batch(*batch)
        loss = self.loss(batch)
        if not loss.isfinite():
            raise diverged(self.global_step + 1)
        self.log("train_loss", loss, prog_bar=True, batch_size=len(batch.x))
        return loss

    def validation_step(self, batch: Any, batch_idx: int) -> None:
        batch = Batch(*batch)
        logs = self(batch.x, batch.lengths)
        self.metrics.update(logs.argmax(1), batch.y)
        self.mean_loss.update(nll_loss(logs, batch.y, reduction="none", ignore_index=-1), batch.y >= 0)

    def test_step(self, batch: Any, batch_idx: int) -> None:
        self.validation_step(batch, batch_idx)

    def predict_step(self, batch: Any, batch_idx: int) -> Tensor:
        """Probabilities. The batch needs no labels."""
        x, *rest = [batch] if isinstance(batch, Tensor) else batch
        return self(x, *rest[1:]).exp()

    def on_validation_epoch_end(self) -> None:
        self._publish("val")

    def on_test_epoch_end(self) -> None:
        self._publish("test")

    def _publish(self, stage: str) -> None:
        scores = self.scores[stage] = self.metrics.compute() | {"loss": self.mean_loss.compute()}
        self.metrics.reset()
        self.mean_loss.reset()
        logged = {f"{stage}_{name}": scores[name] for name in ("loss", "accuracy", "macro_f1")}
        self.log_dict(logged, prog_bar=True, sync_dist=True)

    def configure_optimizers(self) -> Any:
        optimizer = self.make_optimizer(self.parameters())
        if self.make_scheduler:
            return {"optimizer": optimizer, "lr_scheduler": self.make_scheduler(optimizer)}
        setup, steps = self.model.setup, self.trainer.estimated_stepping_batches
        schedule = LambdaLR(optimizer, lambda step: setup.rate_share(step, steps))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["hyper_parameters"] = dict(self.hparams) | {"pretrained": False}


def _indexed(dataset: Any) -> bool:
    return isinstance(dataset, Sized) and not isinstance(dataset, torch.utils.data.IterableDataset)


def _metrics(classes: int) -> MetricCollection:
    common: dict[str, Any] = {"num_classes": classes, "ignore_index": -1, "validate_args": False}
    return MetricCollection(
        {
            "accuracy": classification.MulticlassAccuracy(average="micro", **common),
            "macro_f1": classification.MulticlassF1Score(average="macro", **common),
            "precision": classification.MulticlassPrecision(average=None, **common),
            "recall": classification.MulticlassRecall(average=None, **common),
            "f1": classification.MulticlassF1Score(average=None, **common),
            "confusion": classification.MulticlassConfusionMatrix(**common),
        },
        compute_groups=False,
    )
