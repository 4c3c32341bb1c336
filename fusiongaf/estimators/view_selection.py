"""Choose how a network looks at series that hold more detail than one image.

A quick screen asks whether detail finer than a pixel tells the classes apart better than the
coarse shape. If so, each view trains a small network briefly, and is scored on held-out series.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import cross_val_predict
from torch import Tensor
from tqdm.auto import tqdm

from fusiongaf.data import Split, make_folds
from fusiongaf.training.batches import Batch, SeriesSet
from fusiongaf.training.checkpoint import TrainConfig
from fusiongaf.training.config import ModelConfig
from fusiongaf.training.detail import split_scales
from fusiongaf.training.inference import predict_log_proba
from fusiongaf.training.trainer import Trainer
from fusiongaf.training.views import MIN_CROP, MIN_SAMPLES_PER_PIXEL, VIEWS

_TRIAL_STEPS = 100
_BATCH_SIZE = 32
_MAX_VOTES = 8
_MAX_HELD_OUT = 128
_MAX_SCREENED = 256
_SCREEN_TREES = 50
_SLOWER_SPEED = 0.95
# With fewer groups to a class, a held-out group is more a new kind of series than a new sample.
_MIN_GROUPS = 6


class View(NamedTuple):
    name: str
    crop: int | None


WHOLE = View("whole", None)


class TrialResult(NamedTuple):
    """`correct` holds, for each held-out series, the share of its replays that got its label."""

    view: View
    correct: np.ndarray
    loss: float

    @property
    def accuracy(self) -> float:
        return float(self.correct.mean())

    def as_dict(self) -> dict[str, Any]:
        """An entry of `view_scores_`."""
        view = {"view": self.view.name, "crop": self.view.crop}
        return view | {"accuracy": self.accuracy, "loss": self.loss}


class _SlowedSeriesSet(SeriesSet):
    """The same series, replayed more slowly. An image of a vibration may suit one speed only."""

    def take(self, rows: Tensor) -> Batch:
        batch = super().take(rows)
        times = torch.arange(self.width, dtype=torch.float64) * _SLOWER_SPEED
        batch.x = batch.x[..., times.long()]
        return batch


class ViewSelector:
    """Chooses a view on the training series alone.

    Args:
        make_config: Makes the model's config, with any options replaced by its keywords.
        train_config: That of the real run, whose epochs bound each trial's.
        length: The length of a typical series.

    Attributes:
        results: The trials that `select` ran.
    """

    def __init__(
        self,
        make_config: Callable[..., ModelConfig],
        train_config: TrainConfig,
        split: Split,
        codes: np.ndarray,
        *,
        length: int,
        device: torch.device,
        graphed: bool,
        verbose: bool,
    ) -> None:
        self.make_config = make_config
        self.train_config = train_config
        self.length = length
        self.device = device
        self.graphed = graphed
        self.verbose = verbose
        self.size = make_config().size
        self.results: list[TrialResult] = []

        labelled = replace(split, y=codes)
        random = np.random.default_rng(train_config.seed)
        self.seed = int(random.integers(2**31))
        train_rows, held_out_rows = _hold_out_a_third(labelled, self.seed)
        train_rows = random.permutation(train_rows)[: _TRIAL_STEPS * _BATCH_SIZE]
        held_out_rows = random.permutation(held_out_rows)[:_MAX_HELD_OUT]
        self.train = split[train_rows]
        self.train_codes = codes[train_rows]
        self.held_out = split[held_out_rows]
        self.held_out_codes = codes[held_out_rows]
        self.held_out_scales = split_scales(self.held_out, self.size)
        self.mostly_fine = self.held_out_scales.mostly_fine

    def select(self, view: str, crop: int | None) -> View:
        """Choose what the user left open: the view if it is "auto", and the crop if it is None."""
        candidates = self._candidates(view, crop)
        if view == "auto" and crop is None and not (candidates[1:] and self._detail_matters()):
            return WHOLE
        perfect = np.ones(len(self.held_out_codes))
        hidden = None if self.verbose else True
        with tqdm(candidates, "choosing a view", leave=False, disable=hidden) as progress:
            for candidate in progress:
                self._run_trial(candidate)
                if self._whole_is_kept_against(perfect):
                    return WHOLE
        if not _beats_chance(self._best().correct, self.held_out_codes):
            return self._default(candidates)
        if crop is None:
            for neighbour in self._neighbours(self._best().view):
                self._run_trial(neighbour)
        best = self._best()
        return WHOLE if self._whole_is_kept_against(best.correct) else best.view

    def levels_mislead(self) -> bool:
        """After `select`: whether level and amplitude name the recording, and not its class.

        That can happen with a few long recordings of each class. It is taken to be so if the levels
        do no better than chance on left-out recordings, and the best trial has under half as many
        errors without them.
        """
        sample = replace(self.train, y=self.train_codes)[:_MAX_SCREENED]
        if not self.results or sample.groups is None:
            return False
        try:
            folds = make_folds(sample, 3, random_state=self.seed)
        except ValueError:
            return False
        if folds.by != "groups":
            return False
        codes = self.train_codes[:_MAX_SCREENED]
        levels = split_scales(sample, self.size).levels
        correct = cross_val_predict(self._make_forest(), levels, codes, cv=folds.pairs) == codes
        # The windows of one recording count as one observation of its level.
        if _beats_chance(correct, codes, units=sample.groups):
            return False
        return bool(2 * (1 - self._best().accuracy) < 1 - correct.mean())

    def _detail_matters(self) -> bool:
        """Whether a forest does better on the fine features than on the coarse ones."""
        train_scales = split_scales(self.train[:_MAX_SCREENED], self.size)
        fine = self._forest_is_correct(train_scales.fine, self.held_out_scales.fine)
        if not _beats_chance(fine, self.held_out_codes):
            return False
        coarse = self._forest_is_correct(train_scales.coarse, self.held_out_scales.coarse)
        if self.mostly_fine:  # the whole view must then earn its place, so a tie is enough
            return bool(fine.mean() >= coarse.mean())
        return _is_better(fine, coarse, standard_errors=1)

    def _forest_is_correct(self, train: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        forest = self._make_forest().fit(train, self.train_codes[:_MAX_SCREENED])
        return (forest.predict(held_out) == self.held_out_codes).astype(float)

    def _make_forest(self) -> ExtraTreesClassifier:
        return ExtraTreesClassifier(_SCREEN_TREES, max_features=0.3, random_state=self.seed)

    def _candidates(self, view: str, crop: int | None) -> list[View]:
        candidates = []
        for name in VIEWS if view == "auto" else [view]:
            if name == "whole":
                candidates.append(WHOLE)
            elif crop is not None:
                candidates.append(View(name, crop))
            else:
                candidates.extend(View(name, length) for length in self._crop_lengths(name))
        if view == "auto" and crop is None:
            return [candidate for candidate in candidates if self._is_possible(candidate)]
        return candidates  # what the user asked for raises its own error if it is impossible

    def _crop_lengths(self, view: str) -> list[int]:
        """They grow fourfold. The envelope also gets the whole series, to see a single event."""
        longest = self.length if view == "envelope" else self.length // 2
        crops = [max(MIN_CROP, min(MIN_SAMPLES_PER_PIXEL[view] * self.size, longest))]
        while 4 * crops[-1] <= longest:
            crops.append(4 * crops[-1])
        if view == "envelope" and crops[-1] < longest:
            crops.append(longest)
        return crops

    def _neighbours(self, view: View) -> list[View]:
        """The view at half and at twice its crop, where that is possible and untried."""
        if view.crop is None:
            return []
        shortest = MIN_SAMPLES_PER_PIXEL[view.name] * self.size
        tried = {result.view for result in self.results}
        crops = [crop for crop in (view.crop // 2, view.crop * 2) if crop >= shortest]
        neighbours = [View(view.name, crop) for crop in crops]
        return [near for near in neighbours if near not in tried and self._is_possible(near)]

    def _is_possible(self, view: View) -> bool:
        """A crop may be too long for the series, or too short for the user's embedding."""
        try:
            self.make_config(view=view.name, crop=view.crop)
        except ValueError:
            return False
        return True

    def _default(self, candidates: Sequence[View]) -> View:
        """Where no trial beats chance, their order is noise, and the signal alone decides."""
        if WHOLE in candidates and not self.mostly_fine:
            return WHOLE
        finest_view = [view for view in candidates if view.name == candidates[-1].name]
        return finest_view[len(finest_view) // 2]

    def _run_trial(self, view: View) -> None:
        # Levels are the same in every view, and would hide how the views differ.
        config = self.make_config(
            network="cnn",
            size=self.size,
            view=view.name,
            crop=view.crop,
            levels=False,
            learning_rate=1e-3,
        )
        config = replace(config, votes=min(config.votes, _MAX_VOTES), cover_series=False)
        epochs = math.ceil(_TRIAL_STEPS / math.ceil(len(self.train) / _BATCH_SIZE))
        epochs = min(epochs, self.train_config.epochs or epochs)
        train_config = replace(
            self.train_config, pretrained=False, epochs=epochs, batch_size=_BATCH_SIZE
        )
        train = SeriesSet(self.train, self.train_codes)
        trainer = Trainer(config, train_config, train, self.device)
        trainer.run(graphed=self.graphed, verbose=False)

        replays = [SeriesSet(self.held_out)]
        if self.mostly_fine:
            replays.append(_SlowedSeriesSet(self.held_out))
        log_proba = np.stack(
            [predict_log_proba(trainer.model, replay, _BATCH_SIZE).numpy() for replay in replays]
        )
        codes = self.held_out_codes
        correct = (log_proba.argmax(2) == codes).mean(0)
        loss = -float(log_proba[:, np.arange(len(codes)), codes].mean())
        self.results.append(TrialResult(view, correct, loss))

    def _best(self) -> TrialResult:
        """The lowest loss among the trials that tie for accuracy, which is the noisier measure."""
        leader = max(self.results, key=lambda result: result.accuracy)
        tied = [
            result
            for result in self.results
            if not _is_better(leader.correct, result.correct, standard_errors=2)
        ]
        return min(tied, key=lambda result: result.loss)

    def _whole_is_kept_against(self, correct: np.ndarray) -> bool:
        """Where one image holds most of a series, a rival must win by two standard errors.

        The best of several trials looks better than it is.
        """
        first = self.results[0]
        if first.view != WHOLE or self.mostly_fine:
            return False
        return not _is_better(correct, first.correct, standard_errors=2)


def _beats_chance(correct: np.ndarray, codes: np.ndarray, units: np.ndarray | None = None) -> bool:
    """Whether the classes' mean recall is two standard errors above a guess's.

    Series that share a value of `units` are not independent. By default, all are.
    """
    if units is None:
        units = np.arange(len(codes))
    classes = [codes == code for code in np.unique(codes)]
    mean_recall = np.mean([correct[members].mean() for members in classes])
    chance = 1 / max(len(classes), 2)
    variances = [chance * (1 - chance) / len(np.unique(units[members])) for members in classes]
    standard_error = math.sqrt(sum(variances)) / len(classes)
    return bool(mean_recall > chance + 2 * standard_error)


def _is_better(correct: np.ndarray, other: np.ndarray, standard_errors: float) -> bool:
    """McNemar's test of two classifiers on the same series."""
    gains = correct - other
    return bool(gains.sum() > standard_errors * math.sqrt(np.sum(gains**2)))


def _hold_out_a_third(split: Split, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions to train on and to score. Too few series to part are used for both."""
    try:
        folds = make_folds(split, 3, min_groups=_MIN_GROUPS, random_state=seed)
    except ValueError:
        return np.arange(len(split)), np.arange(len(split))
    return folds.pairs[-1]
