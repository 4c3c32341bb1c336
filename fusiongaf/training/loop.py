"""The loop behind `FusionClassifier.fit`, on one device."""

import itertools
import math
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import update_bn
from tqdm.auto import tqdm

from fusiongaf.storage import fingerprint
from fusiongaf.training.batches import Batch, SeriesSet
from fusiongaf.training.checkpoint import read_checkpoint, restore, write_checkpoint
from fusiongaf.training.devices import seeded
from fusiongaf.training.graph import Replayed
from fusiongaf.training.model import SeriesNetwork, diverged
from fusiongaf.training.recipes import Setup

# Seconds.
_LOOK_EVERY = 0.25  # Reading the loss waits for the device.
_SAVE_EVERY = 3.0
_LONG_RUN = 180.0

_MOST_VALIDATIONS = 50
_SHORT_RUN = 200  # steps


@dataclass(frozen=True)
class Job:
    """Everything that decides the trained weights, but for the series."""

    setup: Setup
    pretrained: bool | str
    epochs: int | None
    batch_size: int
    class_weight: tuple[float, ...]
    seed: int | None
    asked_view: tuple[str, int | None] | None = None
    """The user's `view` and `crop`, if they left something to choose."""
    view_scores: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """How it was chosen. A checkpoint keeps them, so a resumed run need not choose again."""


class Fit:
    """One run. Every batch is full, since a graph needs one shape and batch norm needs two series."""

    def __init__(
        self, job: Job, train: SeriesSet, validation: SeriesSet | None, device: torch.device, checkpoint: Path | None
    ) -> None:
        self.job, self.train, self.validation, self.device, self.checkpoint = job, train, validation, device, checkpoint
        self.batch_size = min(job.batch_size, len(train))
        self.per_epoch = math.ceil(len(train) / self.batch_size)
        self.epochs = job.epochs or job.setup.epochs(self.per_epoch)
        self.steps, self.done = self.epochs * self.per_epoch, 0
        self.losses = torch.zeros(self.steps, dtype=torch.float32, device=device)
        self.scores = torch.full((self.epochs, 2), torch.nan)
        self.seed = int(np.random.default_rng(job.seed).integers(2**31))
        self.narrow = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)

        saved = None
        if checkpoint is not None:
            parts = {name: part.numpy() for name, part in vars(train).items() if isinstance(part, Tensor)}
            self.fingerprint = fingerprint(f"{job} {train.width} {self.steps}", parts)
            saved = read_checkpoint(checkpoint, self.fingerprint) if checkpoint.exists() else None
        with seeded(self.seed, device):
            self.model = SeriesNetwork(job.setup, False if saved else job.pretrained).to(device)
        rate = torch.tensor(job.setup.learning_rate, dtype=torch.float32, device=device)
        self.optimizer = job.setup.optimizer(
            self.model.parameters(), lr=rate, fused=True, capturable=device.type == "cuda"
        )
        train.settle_on(device)
        if saved:
            restore(saved, self.model, self.optimizer)
            run = saved["fusiongaf"]
            self.done, self.seed, self.scores = saved["global_step"], run["seed"], run["scores"]
            self.losses.copy_(run["losses"])
        else:
            self.model.class_weight.copy_(torch.tensor(job.class_weight))
            self.model.calibrate(train.take, len(train))

    def step(self, batch: Batch) -> Tensor:
        """Augment, fuse, forward, backward, update."""
        self.optimizer.zero_grad()
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.narrow, cache_enabled=False):
            loss = self.model.loss(batch)
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def run(self, *, graphed: bool, verbose: bool) -> dict[str, np.ndarray]:
        """Train to the end, and return each epoch's figures."""
        step: Callable[[Batch], Tensor] = Replayed(self.step, self.device) if graphed else self.step
        rate, setup, first = self.optimizer.param_groups[0]["lr"], self.job.setup, self.done
        looked = saved = time.monotonic()
        quickest = math.inf
        with (
            seeded(self.seed + first, self.device),
            torch.enable_grad(),
            tqdm(total=self.steps, initial=first, unit=" steps", leave=False, disable=None if verbose else True) as bar,
        ):
            for batch in self._batches(first):
                began = time.monotonic()
                torch.default_generator.manual_seed(self.seed + self.done)  # so a resumed run draws the same numbers
                rate.fill_(setup.learning_rate * setup.rate_share(self.done, self.steps))
                self.losses[self.done] = step(batch)
                self.done += 1
                quickest = min(quickest, time.monotonic() - began)
                if self.done == first + 3 and self.device.type == "cpu":
                    _warn_if_long(quickest * (self.steps - self.done))
                if self.done == self.steps < _SHORT_RUN:
                    self._settle_batch_norm()
                self._validate()
                if began - looked > _LOOK_EVERY:
                    bar.set_postfix_str(f"loss {self._checked_loss():.3f}", refresh=False)
                    bar.update(self.done - bar.n)
                    looked = time.monotonic()
                if self.checkpoint is not None and (now := time.monotonic()) - saved > _SAVE_EVERY:
                    self._save(self.checkpoint)
                    saved = time.monotonic() + 30 * (time.monotonic() - now)  # keeps saving to 3% of the run
        self._checked_loss()
        if not torch.stack([value.isfinite().all() for value in self.model.state_dict().values()]).all():
            raise diverged(self.steps)
        self.model.eval().zero_grad()
        history = {"loss": self.losses.view(self.epochs, -1).mean(1).cpu().numpy()}
        if self.validation is not None:
            history["validation_loss"], history["validation_accuracy"] = self.scores.T.numpy()
        return history

    def _batches(self, step: int) -> Iterator[Batch]:
        """From that step on. An epoch's last batch is filled up from its first."""
        for epoch in range(step // self.per_epoch, self.epochs):
            order = np.random.default_rng([self.seed, epoch]).permutation(len(self.train))
            table = torch.from_numpy(np.resize(order, (self.per_epoch, self.batch_size)))
            for rows in table[max(0, step - epoch * self.per_epoch) :].to(self.train.values.device, non_blocking=True):
                yield self.train.take(rows).to(self.device, non_blocking=True)

    def _settle_batch_norm(self) -> None:
        """After few steps, the running statistics lag far behind the weights."""
        update_bn(itertools.islice(self._batches(0), min(self.per_epoch, 8)), self.model)

    def _checked_loss(self) -> float:
        faulty = ~self.losses.isfinite()
        if faulty.any():
            raise diverged(int(faulty.nonzero()[0]) + 1)
        return float(self.losses[max(0, self.done - 10) : self.done].mean())

    def _validate(self) -> None:
        epoch, rest = divmod(self.done, self.per_epoch)
        if self.validation is None or rest or (self.epochs - epoch) % math.ceil(self.epochs / _MOST_VALIDATIONS):
            return
        self._checked_loss()
        logs, codes = infer(self.model, self.validation, self.job.batch_size), self.validation.codes
        self.scores[epoch - 1, 0] = torch.nn.functional.nll_loss(logs, codes)
        self.scores[epoch - 1, 1] = (logs.argmax(1) == codes).float().mean()
        self.model.train()

    def _save(self, path: Path) -> None:
        self._checked_loss()
        run = {"fingerprint": self.fingerprint, "seed": self.seed, "losses": self.losses, "scores": self.scores}
        write_checkpoint(path, self.model, self.optimizer, self.done, run | {"view_scores": self.job.view_scores})


@torch.no_grad()
def infer(model: SeriesNetwork, series: SeriesSet, batch_size: int) -> Tensor:
    """Log-probabilities, on the CPU."""
    device = model.eval().gain.device
    batches = series.in_order(batch_size * (1 if device.type == "cpu" else 8), device)
    logs = torch.cat([model(batch) for batch in batches]).cpu()
    if logs.isnan().any():
        raise FloatingPointError("the network's output is not finite: it has diverged, or a series is out of range.")
    return logs


def _warn_if_long(seconds: float) -> None:
    if seconds > _LONG_RUN:
        span = f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.0f} hours"
        warnings.warn(
            f"one training run will take about {span} on this CPU. Quicker choices: network='cnn', a smaller size=, "
            "fewer epochs=, CascadeForestClassifier, or a GPU.",
            stacklevel=6,
        )
