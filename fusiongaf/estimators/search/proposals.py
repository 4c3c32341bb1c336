"""Where to try next, from Ax: a Sobol sequence, then Bayesian optimisation."""

import itertools
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from ax.adapter.registry import Generators
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.api.utils.instantiation.from_config import parameter_from_config
from ax.core.experiment import Experiment
from ax.core.observation import ObservationFeatures
from ax.core.search_space import SearchSpace as AxSearchSpace
from ax.exceptions.core import SearchSpaceExhausted
from botorch.exceptions import ModelFittingError

from fusiongaf.estimators.search.space import Point, SearchSpace, Trial, are_numbers

_INITIAL_TRIALS = 4  # before the Gaussian process takes over
_TIE_BREAK_SHARE = 1e-3  # the most of a score that its loss can take off
_CURVE_POINTS = 200


@contextmanager
def _without_side_effects() -> Iterator[None]:
    """Ax logs every trial, warns of every numerical jitter, and uses torch's global generator."""
    disabled_level = logging.root.manager.disable
    logging.disable(max(disabled_level, logging.WARNING))
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            torch.random.fork_rng(devices=[]),
            torch.enable_grad(),
        ):
            yield
    finally:
        logging.disable(disabled_level)


class Proposer:
    """An ask-and-tell interface to Ax that never proposes a point twice.

    All of its state comes from the list of trials, so a new one can continue a killed search.
    """

    @_without_side_effects()
    def __init__(self, space: SearchSpace, seed: int, trials: Sequence[Trial]) -> None:
        self.space = space
        self.experiment = _make_experiment(space)
        self._worst_score = np.inf
        self._trial_indices: dict[tuple[int, ...], int] = {}
        self._client = Client(random_seed=seed)
        self._client.set_experiment(self.experiment)
        self._client.configure_optimization(objective="score")
        self._client.configure_generation_strategy(
            method="fast",
            initialization_budget=_INITIAL_TRIALS,
            # A resumed search must not draw the same Sobol points again.
            initialization_random_seed=seed + len(trials),
            initialize_with_center=False,
            allow_exceeding_initialization_budget=True,
        )
        for trial in trials:
            self.tell(trial)

    @_without_side_effects()
    def reserve(self, point: Point) -> int:
        """Make a point known to Ax, if it is not yet, and return Ax's index for it."""
        key = self._key(point)
        if key not in self._trial_indices:
            self._trial_indices[key] = self._client.attach_trial(dict(point))
        return self._trial_indices[key]

    @_without_side_effects()
    def ask(self, count: int) -> list[Point]:
        """`count` new points. Where Ax has too few, the rest are the first untried ones."""
        if count == 0:
            return []
        proposed: dict[int, Any] = {}
        # Ax gives up after a few repeated draws, even if untried points remain.
        with suppress(SearchSpaceExhausted, ModelFittingError):
            proposed = self._client.get_next_trials(count)

        points = []
        for index, point in proposed.items():
            key = self._key(point)
            if key in self._trial_indices:
                self._client.mark_trial_abandoned(index)
            else:
                self._trial_indices[key] = index
                points.append({name: int(value) for name, value in point.items()})

        untried = (
            point for point in self.space.points() if self._key(point) not in self._trial_indices
        )
        for point in itertools.islice(untried, count - len(points)):
            self.reserve(point)
            points.append(point)
        return points

    @_without_side_effects()
    def tell(self, trial: Trial) -> None:
        """Report a result. A failure counts as the worst score so far, to steer away from it."""
        index = self.reserve(trial.point)
        if trial.error:
            score = self._worst_score
        else:
            score = _score_with_tie_break(trial)
            self._worst_score = min(self._worst_score, score)
        if np.isfinite(score):
            self._client.complete_trial(index, {"score": float(score)})
        else:
            self._client.mark_trial_abandoned(index)

    def _key(self, point: Mapping[str, Any]) -> tuple[int, ...]:
        return tuple(int(point[name]) for name in ["size", *self.space.choices])


@_without_side_effects()
def expected_scores(
    space: SearchSpace, trials: Sequence[Trial], at: Point
) -> dict[str, np.ndarray]:
    """The Gaussian process's mean and deviation by size, with other parameters as in `at`."""
    sizes = np.unique(np.linspace(space.low, space.high, _CURVE_POINTS).round().astype(int))
    if space.n_points == 1:  # Ax has nothing to model.
        return {"size": sizes, "mean": np.array([trials[0].score]), "deviation": np.array([np.nan])}

    # `Client.predict` works only after a proposal, and a proposal takes minutes to give up when
    # every point has been tried. So the model is fitted to the experiment directly.
    plain_scores = [replace(trial, loss=None) for trial in trials if not trial.error]
    experiment = Proposer(space, seed=0, trials=plain_scores).experiment
    model = Generators.BOTORCH_MODULAR(experiment=experiment, data=experiment.lookup_data())
    features = [ObservationFeatures({**at, "size": int(size)}) for size in sizes]
    means, covariances = model.predict(features)
    return {
        "size": sizes,
        "mean": np.array(means["score"]),
        "deviation": np.sqrt(covariances["score"]["score"]),
    }


def _score_with_tie_break(trial: Trial) -> float:
    """The score, lowered very slightly by the loss, so that Ax can tell equal scores apart."""
    if trial.loss is None:
        return trial.score
    bounded_loss = trial.loss / (1 + abs(trial.loss))
    return trial.score - _TIE_BREAK_SHARE * abs(trial.score) * bounded_loss


def _make_experiment(space: SearchSpace) -> Experiment:
    configs: list[RangeParameterConfig | ChoiceParameterConfig] = []
    if space.low < space.high:
        configs.append(RangeParameterConfig("size", (space.low, space.high), "int"))
    else:
        configs.append(ChoiceParameterConfig("size", [space.low], "int"))
    for name, choices in space.choices.items():
        positions = list(range(len(choices)))
        is_ordered = are_numbers(choices)
        configs.append(ChoiceParameterConfig(name, positions, "int", is_ordered=is_ordered))
    return Experiment(AxSearchSpace([parameter_from_config(config) for config in configs]))
