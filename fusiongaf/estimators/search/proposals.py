"""Where to try next, from Ax: a Sobol sequence, then a Gaussian process and expected improvement."""

import itertools
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from ax.adapter.registry import Generators
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
from ax.core.observation import ObservationFeatures
from ax.exceptions.core import SearchSpaceExhausted
from botorch.exceptions import ModelFittingError

from fusiongaf.estimators.search.space import Point, Space, Trial

_OPENING_TRIALS = 4


@contextmanager
def _hushed() -> Iterator[None]:
    """Ax logs every trial, warns of every jitter, and draws from torch's global stream."""
    level = logging.root.manager.disable
    logging.disable(max(level, logging.WARNING))
    try:
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng([]), torch.enable_grad():
            yield
    finally:
        logging.disable(level)


class Proposer:
    """Holds nothing that the list of trials does not, so a new one takes up where a killed one stopped."""

    @_hushed()
    def __init__(self, space: Space, seed: int, trials: Sequence[Trial]) -> None:
        self.space, self.worst = space, np.inf
        self.indices: dict[tuple[int, ...], int] = {}
        self.client = Client(random_seed=seed)
        self.client.configure_experiment(_parameters(space))
        self.client.configure_optimization(objective="score")
        self.client.configure_generation_strategy(
            method="fast",
            initialization_budget=_OPENING_TRIALS,
            initialization_random_seed=seed + len(trials),
            initialize_with_center=False,
            allow_exceeding_initialization_budget=True,
        )
        for trial in trials:
            self.tell(trial)

    def _key(self, point: Any) -> tuple[int, ...]:
        return tuple(int(point[name]) for name in ["size", *self.space.choices])

    @_hushed()
    def reserve(self, point: Point) -> int:
        """Have Ax know of a point that it did not propose."""
        if (key := self._key(point)) not in self.indices:
            self.indices[key] = self.client.attach_trial(dict(point))
        return self.indices[key]

    @_hushed()
    def ask(self, count: int) -> list[Point]:
        """So many points that have not been asked for or told."""
        proposed: dict[int, Any] = {}
        with suppress(SearchSpaceExhausted, ModelFittingError):  # Ax gives up after a few repeated draws.
            proposed = self.client.get_next_trials(count) if count else {}
        points = []
        for index, point in proposed.items():
            if self.indices.setdefault(self._key(point), index) == index:
                points.append({name: int(value) for name, value in point.items()})
            else:
                self.client.mark_trial_abandoned(index)
        untried = (point for point in self.space.points() if self._key(point) not in self.indices)
        for point in itertools.islice(untried, count - len(points)):
            self.reserve(point)
            points.append(point)
        return points

    @_hushed()
    def tell(self, trial: Trial) -> None:
        """A failure counts as the worst score so far, which steers the search away from sizes that do not fit."""
        index, value = self.reserve(trial.point), self.worst
        if not trial.error:
            # Among equal scores, this slight lean gives the model the loss to follow.
            lean = 0 if trial.loss is None else 1e-3 * abs(trial.score) * trial.loss / (1 + abs(trial.loss))
            value = trial.score - lean
            self.worst = min(self.worst, value)
        if np.isfinite(value):
            self.client.complete_trial(index, {"score": float(value)})
        else:
            self.client.mark_trial_abandoned(index)


@_hushed()
def expected_scores(space: Space, trials: Sequence[Trial], at: Point) -> dict[str, np.ndarray]:
    """The Gaussian process's mean and deviation along the sizes, with the other parameters as in `at`."""
    sizes = np.unique(np.linspace(space.low, space.high, 200).round().astype(int))
    if space.count == 1:  # Ax has nothing to model.
        return {"size": sizes, "mean": np.array([trials[0].score]), "deviation": np.array([np.nan])}
    # The client predicts only after a proposal, which takes minutes to give up on a space that has all been tried.
    experiment = Proposer(
        space, 0, [replace(trial, loss=None) for trial in trials if not trial.error]
    ).client._experiment
    model = Generators.BOTORCH_MODULAR(experiment=experiment, data=experiment.lookup_data())
    means, covariances = model.predict([ObservationFeatures({**at, "size": int(size)}) for size in sizes])
    return {"size": sizes, "mean": np.array(means["score"]), "deviation": np.sqrt(covariances["score"]["score"])}


def _parameters(space: Space) -> list[Any]:
    found: list[Any] = [
        RangeParameterConfig("size", (space.low, space.high), "int")
        if space.low < space.high
        else ChoiceParameterConfig("size", [space.low], "int")
    ]
    for name, choices in space.choices.items():
        ordered = all(isinstance(value, int | float) for value in choices)
        found.append(ChoiceParameterConfig(name, list(range(len(choices))), "int", is_ordered=ordered))
    return found
