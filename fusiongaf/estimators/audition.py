"""Choose how to look at long series: each view trains a small network briefly, and is scored on held-out series."""

import contextlib
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from fusiongaf.data import Prepared, Split, hold_out, prepare
from fusiongaf.training.batches import Batch, SeriesSet
from fusiongaf.training.loop import Fit, Job, infer
from fusiongaf.training.recipes import Setup
from fusiongaf.training.views import FINEST, SHORTEST_CROP

LONG = 1024
"""Series of fewer samples are imaged whole unless the user says otherwise."""

_STEPS, _BATCH, _VOTES, _MOST_HELD = 100, 32, 8, 128
_SLOWER = 0.95


class Hearing(NamedTuple):
    view: str
    crop: int | None
    right: np.ndarray
    """For each held-out series, the share of its two replays that got its label."""
    loss: float

    @property
    def rank(self) -> tuple[float, float]:
        return -self.right.mean(), self.loss

    @property
    def row(self) -> dict[str, Any]:
        return {"view": self.view, "crop": self.crop, "accuracy": float(self.right.mean()), "loss": self.loss}


class _Slowed(SeriesSet):
    """An image of a whole vibration is a stroboscope: it can be right at one speed, and lost at the next."""

    def take(self, rows: Tensor) -> Batch:
        batch = super().take(rows)
        batch.x = batch.x[..., (torch.arange(self.width, dtype=torch.float64) * _SLOWER).long()]
        return batch


class Audition:
    """`settle` makes the setup of a view. `job` is the real run's, and bounds each trial's steps."""

    def __init__(
        self, settle: Callable[..., Setup], job: Job, split: Split, codes: np.ndarray, device: torch.device
    ) -> None:
        self.settle, self.job, self.device = settle, job, device
        self.hearings: list[Hearing] = []
        random = np.random.default_rng(job.seed)
        kept, held = _part(replace(split, y=codes), int(random.integers(2**31)))
        kept, held = random.permutation(kept)[: _STEPS * _BATCH], random.permutation(held)[:_MOST_HELD]
        self.train, heard, self.codes = SeriesSet(split[kept], codes[kept]), split[held], codes[held]
        self.replays = SeriesSet(heard), _Slowed(heard)
        self.fits_an_image = _fits_an_image(prepare(heard), job.setup.size)

    def choose(self, views: Sequence[str], crop: int | None, length: int, *, graphed: bool, verbose: bool) -> Hearing:
        """Try crops that grow fourfold, and then the best one halved and doubled."""
        size = self.job.setup.size
        candidates = [(view, one) for view in views for one in _crops(view, crop, size, length)]
        if crop is None and "whole" in views:
            candidates = [candidate for candidate in candidates if self._allowed(*candidate)]
        with tqdm(candidates, "choosing a view", leave=False, disable=None if verbose else True) as bar:
            for view, one in bar:
                self._hear(view, one, graphed)
                if self._whole_stands(np.ones(len(self.codes))):  # not even a perfect score could unseat it
                    return self.hearings[0]
        best = min(self.hearings, key=lambda hearing: hearing.rank)
        if best.crop and crop is None:
            for near in (best.crop // 2, best.crop * 2):
                if FINEST[best.view] * size <= near and self._allowed(best.view, near):
                    self._hear(best.view, near, graphed)
            best = min(self.hearings, key=lambda hearing: hearing.rank)
        return self.hearings[0] if self._whole_stands(best.right) else best

    def _allowed(self, view: str, crop: int | None) -> bool:
        """A crop may be too long for the series, or too short for an embedding that the user set."""
        with contextlib.suppress(ValueError):
            self.settle(view=view, crop=crop)
            return True
        return False

    def _hear(self, view: str, crop: int | None, graphed: bool) -> None:
        setup = self.settle(network="cnn", size=self.job.setup.size, view=view, crop=crop, learning_rate=1e-3)
        epochs = min(math.ceil(_STEPS / math.ceil(len(self.train) / _BATCH)), self.job.epochs or _STEPS)
        setup = replace(setup, votes=min(setup.votes, _VOTES))
        job = replace(self.job, setup=setup, pretrained=False, epochs=epochs, batch_size=_BATCH)
        fit = Fit(job, self.train, None, self.device, None)
        fit.run(graphed=graphed, verbose=False)
        logs = np.stack([infer(fit.model, replay, _BATCH).numpy() for replay in self.replays])
        loss = -logs[:, np.arange(len(self.codes)), self.codes].mean()
        self.hearings.append(Hearing(view, crop, (logs.argmax(2) == self.codes).mean(0), float(loss)))

    def _whole_stands(self, rival: np.ndarray) -> bool:
        """Where one image holds the series, a rival must win by two standard errors: the best of many flatters."""
        whole = self.hearings[0]
        if whole.view != "whole" or not self.fits_an_image:
            return False
        gains = rival - whole.right
        return bool(gains.mean() <= 2 * math.sqrt(np.mean(gains**2) / len(gains)))


def _crops(view: str, crop: int | None, size: int, length: int) -> list[int | None]:
    if view == "whole" or crop is not None:
        return [None if view == "whole" else crop]
    longest = length // 2 if view == "crops" else length
    shortest = max(SHORTEST_CROP, min(FINEST[view] * size, longest))
    return [shortest * 4**power for power in range(1 + int(math.log(max(longest / shortest, 1), 4) + 1e-9))]


def _fits_an_image(series: Prepared, size: int) -> bool:
    """Whether, in a typical series, most of the variance is slower than a pixel."""
    shares = []
    for x, length in zip(series.X, series.lengths, strict=True):
        x = x[:, :length].astype(np.float64)
        within = sum(pixel.var(axis=1) * pixel.shape[1] for pixel in np.array_split(x, min(size, length), axis=1))
        shares.append(np.mean(within <= x.var(axis=1) * length / 2))
    return bool(np.mean(shares) > 0.5)


def _part(split: Split, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Hold out a third: by group where every class keeps one, and else by time or at random."""
    for parted in (split, replace(split, groups=None)):
        with contextlib.suppress(ValueError), warnings.catch_warnings(action="ignore"):
            parts = hold_out(parted, 1 / 3, random_state=seed)
            if not parts.missing_from_train:
                return parts.train, parts.test
    return np.arange(len(split)), np.arange(len(split))  # too few to part: only the slower replay is new
