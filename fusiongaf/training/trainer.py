"""The training loop behind `FusionClassifier.fit`, on one device."""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import nll_loss
from tqdm.auto import tqdm

from fusiongaf.networks import FROM_SCRATCH
from fusiongaf.options.messages import Message, Option
from fusiongaf.training.batches import Batch, SeriesSet
from fusiongaf.training.checkpoint import Checkpoint, TrainConfig, other_run_error, run_digest
from fusiongaf.training.config import ModelConfig
from fusiongaf.training.devices import supports_bfloat16
from fusiongaf.training.graph import GraphedStep
from fusiongaf.training.inference import predict_log_proba
from fusiongaf.training.memory import check_training_memory
from fusiongaf.training.model import SeriesNetwork, divergence_error
from fusiongaf.training.preparation import prepare_network, update_batch_norm
from fusiongaf.training.randomness import drawing_from

# In seconds.
_REPORT_EVERY = 0.25  # reading the loss waits for the device
_SAVE_EVERY = 3.0
_LONG_RUN = 180.0

_MAX_VALIDATIONS = 50
_MIN_BFLOAT16_BACKBONE_SIZE = 64


class Trainer:
    """One run. It draws only from generators of its own, so runs in threads do not interfere.

    Every batch is full, because a graph needs one shape and batch norm needs two series.

    Args:
        checkpoint_path: Where to keep the unfinished run.
        resume_from: What that file holds, if it exists.
        view_scores: The trials that chose the view, for the checkpoint to keep.
    """

    def __init__(
        self,
        config: ModelConfig,
        train_config: TrainConfig,
        train: SeriesSet,
        device: torch.device,
        *,
        validation: SeriesSet | None = None,
        checkpoint_path: Path | None = None,
        resume_from: Checkpoint | None = None,
        view_scores: Sequence[dict[str, Any]] = (),
    ) -> None:
        self.train_config = train_config
        self.train = train
        self.validation = validation
        self.device = device
        self.checkpoint_path = checkpoint_path
        self.view_scores = list(view_scores)
        self.keeps_long_gaps = resume_from is not None and resume_from.keeps_long_gaps

        self.batch_size = min(train_config.batch_size, len(train))
        self.steps_per_epoch = math.ceil(len(train) / self.batch_size)
        self.epochs = train_config.epochs or config.default_epochs(self.steps_per_epoch)
        self.total_steps = self.epochs * self.steps_per_epoch
        self.step = 0
        self.losses = torch.zeros(self.total_steps, dtype=torch.float32, device=device)
        self.scores = torch.full((self.epochs, 2), torch.nan)
        self.seed = int(np.random.default_rng(train_config.seed).integers(2**31))
        self.generator = torch.Generator(device)
        self.use_bfloat16 = _can_use_bfloat16(config, device)
        if config.imaged:
            check_training_memory(
                config.network, config.size, self.batch_size, self.use_bfloat16, device
            )

        if checkpoint_path is not None:
            self.digest = run_digest(train_config, train, self.total_steps)
            if resume_from is not None:
                config = config.resumed_from(resume_from.config)
                same_run = resume_from.is_of_run(train_config, train, self.total_steps)
                if not same_run or config != resume_from.config:
                    raise other_run_error(checkpoint_path)

        pretrained = False if resume_from else train_config.pretrained
        with drawing_from(torch.Generator().manual_seed(self.seed)):
            self.model = SeriesNetwork(config, pretrained)
        self.model.to(device)
        # A graph can read a learning rate that changes only from a tensor on the device.
        learning_rate = torch.tensor(config.learning_rate, dtype=torch.float32, device=device)
        self.optimizer = config.make_optimizer(
            self.model.parameters(), lr=learning_rate, fused=True
        )
        train.to_device(device)
        if resume_from:
            self._restore(resume_from)
        else:
            self.model.class_weight.copy_(torch.tensor(train_config.class_weight))
            prepare_network(self.model, train.take, len(train))

    def run(self, *, graphed: bool, verbose: bool) -> dict[str, np.ndarray]:
        """Train to the end, and return the history: each epoch's loss and validation scores."""
        progress = tqdm(
            total=self.total_steps,
            initial=self.step,
            unit=" steps",
            leave=False,
            disable=None if verbose else True,
        )
        step_context: AbstractContextManager[Callable[[Batch], Tensor]]
        if graphed:
            step_context = GraphedStep(self.train_step, self.optimizer, self.generator)
        else:
            step_context = nullcontext(self.train_step)
        current_device = torch.cuda.device(self.device if self.device.type == "cuda" else -1)
        with current_device, torch.enable_grad(), progress, step_context as train_step:
            self._run_steps(train_step, progress)

        self._check_losses()
        finite = [value.isfinite().all() for value in self.model.state_dict().values()]
        if not torch.stack(finite).all():
            raise divergence_error(self.total_steps)
        self.model.eval()
        self.model.zero_grad()
        history = {"loss": self.losses.view(self.epochs, -1).mean(1).cpu().numpy()}
        if self.validation is not None:
            history["validation_loss"], history["validation_accuracy"] = self.scores.T.numpy()
        return history

    def train_step(self, batch: Batch) -> Tensor:
        """Augment, fuse, forward, backward, update."""
        self.optimizer.zero_grad()
        with torch.autocast(
            self.device.type, torch.bfloat16, enabled=self.use_bfloat16, cache_enabled=False
        ):
            loss = self.model.loss(batch, self.generator)
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def _run_steps(self, train_step: Callable[[Batch], Tensor], progress: tqdm) -> None:
        config = self.model.config
        learning_rate = self.optimizer.param_groups[0]["lr"]
        first_step = self.step
        quickest_step = math.inf
        next_report = time.monotonic() + _REPORT_EVERY
        next_save = time.monotonic() + _SAVE_EVERY
        for batch in self._batches(first_step):
            started = time.monotonic()
            # With a seed for each step, a resumed run draws what an unbroken one would.
            self.generator.manual_seed(self.seed + self.step)
            factor = config.lr_factor(self.step, self.total_steps)
            learning_rate.fill_(config.learning_rate * factor)
            self.losses[self.step] = train_step(batch)
            self.step += 1

            quickest_step = min(quickest_step, time.monotonic() - started)
            if self.step == first_step + 3 and self.device.type == "cpu":
                _warn_if_long(quickest_step * (self.total_steps - self.step), config.network)
            if self.step == self.total_steps:
                update_batch_norm(self.model, self._epoch_batches(0), self.step, self.generator)
            self._validate()
            if started > next_report:
                self._report(progress)
                next_report = time.monotonic() + _REPORT_EVERY
            if self.checkpoint_path is not None and time.monotonic() > next_save:
                save_started = time.monotonic()
                self._save(self.checkpoint_path)
                save_seconds = time.monotonic() - save_started
                # Saving takes at most 3% of the run.
                next_save = time.monotonic() + _SAVE_EVERY + 30 * save_seconds

    def _batches(self, first_step: int) -> Iterator[Batch]:
        first_epoch, skipped = divmod(first_step, self.steps_per_epoch)
        for epoch in range(first_epoch, self.epochs):
            yield from self._epoch_batches(epoch, skipped if epoch == first_epoch else 0)

    def _epoch_batches(self, epoch: int, skipped: int = 0) -> Iterator[Batch]:
        """The epoch's last batch is filled up from its first."""
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.train))
        batches = torch.from_numpy(np.resize(order, (self.steps_per_epoch, self.batch_size)))
        for rows in batches[skipped:].to(self.train.values.device, non_blocking=True):
            yield self.train.take(rows).to(self.device, non_blocking=True)

    def _check_losses(self) -> None:
        not_finite = ~self.losses.isfinite()
        if not_finite.any():
            raise divergence_error(int(not_finite.nonzero()[0]) + 1)

    def _report(self, progress: tqdm) -> None:
        self._check_losses()
        recent_loss = float(self.losses[max(0, self.step - 10) : self.step].mean())
        progress.set_postfix_str(f"loss {recent_loss:.3f}", refresh=False)
        progress.update(self.step - progress.n)

    def _validate(self) -> None:
        """Score the validation set after evenly spaced epochs, of which the last is one."""
        epochs_done, steps_into_epoch = divmod(self.step, self.steps_per_epoch)
        interval = math.ceil(self.epochs / _MAX_VALIDATIONS)
        if self.validation is None or steps_into_epoch or (self.epochs - epochs_done) % interval:
            return
        self._check_losses()
        log_proba = predict_log_proba(self.model, self.validation, self.train_config.batch_size)
        codes = self.validation.codes
        self.scores[epochs_done - 1, 0] = nll_loss(log_proba, codes)
        self.scores[epochs_done - 1, 1] = (log_proba.argmax(1) == codes).float().mean()
        self.model.train()

    def _save(self, path: Path) -> None:
        self._check_losses()
        checkpoint = Checkpoint(
            config=self.model.config,
            weights=self.model.state_dict(),
            optimizer_state=self.optimizer.state_dict(),
            step=self.step,
            digest=self.digest,
            seed=self.seed,
            losses=self.losses,
            scores=self.scores,
            view_scores=self.view_scores,
            bfloat16=self.use_bfloat16,
            keeps_long_gaps=self.keeps_long_gaps,
        )
        checkpoint.write(path)

    def _restore(self, checkpoint: Checkpoint) -> None:
        self.model.load_state_dict(checkpoint.weights)
        # The optimiser keeps its own options, among them the learning rate on this device.
        state = self.optimizer.state_dict() | {"state": checkpoint.optimizer_state["state"]}
        self.optimizer.load_state_dict(state)
        self.step = checkpoint.step
        self.seed = checkpoint.seed
        self.losses.copy_(checkpoint.losses)
        self.scores = checkpoint.scores
        if self.device.type == "cpu":  # there, a run ends exactly as an unbroken one would
            self.use_bfloat16 = self.use_bfloat16 and checkpoint.bfloat16


def _can_use_bfloat16(config: ModelConfig, device: torch.device) -> bool:
    # In bfloat16, oneDNN gives a wrong weight gradient for a strided convolution of a 1 × 1
    # feature map. A backbone may shrink a small image that far.
    is_backbone = config.network not in FROM_SCRATCH
    if device.type == "cpu" and is_backbone and config.size < _MIN_BFLOAT16_BACKBONE_SIZE:
        return False
    return supports_bfloat16(device)


def _warn_if_long(seconds: float, network: str) -> None:
    if seconds <= _LONG_RUN:
        return
    duration = f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.0f} hours"
    message = Message(
        f"one training run will take about {duration} on this CPU. Quicker choices: ",
        "" if network == "cnn" else Message(Option("network", "cnn"), ", "),
        "a smaller ",
        Option("size"),
        ", fewer ",
        Option("epochs"),
        ", the cascade forest, or a GPU.",
        kind="long-run",
    )
    warnings.warn(message, stacklevel=7)
