"""Fit the features and a linear head on them: weigh the parts on a sample, then solve once."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from fusiongaf.data import Split
from fusiongaf.estimators.ridge.solver import Solution, StreamingRidge, solve_exactly
from fusiongaf.estimators.ridge.validation import Validation, sampling_order
from fusiongaf.features.batches import BatchRunner
from fusiongaf.features.extractor import FeatureExtractor
from fusiongaf.features.fitting import SAMPLE_SIZE, fit_extractor
from fusiongaf.features.precision import solver_device

MAX_EXACT = 2048
"""Up to this many series the solution is exact. A larger set takes this many as landmarks."""

# A part's weight is (the best part's held-out loss / its own) ** _SHARPNESS.
_SHARPNESS = 6
_NEGLIGIBLE_WEIGHT = 0.03


class Objective(Protocol):
    """What the head predicts, and how its held-out predictions are judged."""

    @property
    def strata(self) -> np.ndarray:
        """Each series' class, which folds and samples keep in proportion. All 0 if none."""

    def targets(self, rows: np.ndarray) -> Tensor:
        """(rows, outputs), float64."""

    def loss(self, held_out: Tensor, rows: np.ndarray) -> float:
        """Above 0, and lower for better predictions."""


@dataclass(frozen=True)
class FittedHead:
    """`extractor(x) @ coefficients + intercept`, and what its validation found.

    Attributes:
        coefficients: (features, outputs), with the parts' weights multiplied in.
        part_weights: Those of the parts that the extractor kept. They sum to 1.
        held_out: Predictions for the series `scored_rows`, each made without it.
        left_out: What validation left out, in words.
        rounding_errors: How bfloat16 moved the outputs on a few series. None if it was not used.
    """

    coefficients: Tensor
    intercept: Tensor
    penalty: float
    part_weights: dict[str, float]
    scored_rows: np.ndarray
    held_out: Tensor
    left_out: str
    rounding_errors: Tensor | None


def fit_head(
    extractor: FeatureExtractor,
    split: Split,
    objective: Objective,
    runner: BatchRunner,
    random: np.random.Generator,
) -> FittedHead:
    """Fit `extractor`, drop its parts of negligible weight, and fit a ridge on the rest."""
    order = sampling_order(objective.strata, random)
    validation = Validation.for_split(split, objective.strata, random)
    sample_rows = order[:SAMPLE_SIZE]
    sample = fit_extractor(extractor, split[sample_rows], runner, random)
    grams = {name: _products(values, values) for name, values in sample.features.items()}
    weights = weigh_parts(grams, objective, validation, sample_rows)
    extractor.keep_parts(weights)

    parts = extractor.parts
    scales = torch.cat([torch.full((parts[name].width,), weights[name] ** 0.5) for name in parts])
    scales = scales.to(extractor.device, torch.float32)
    first = torch.cat([sample.features.pop(name) for name in parts], dim=1)
    sample.features.clear()
    batches = itertools.chain(
        [first],
        runner.features(extractor, split[order[SAMPLE_SIZE:MAX_EXACT]]),
    )
    basis = _stack(batches, min(len(order), MAX_EXACT), like=first).mul_(scales)
    if len(order) <= MAX_EXACT:
        gram = _products(basis, basis)
        solution = solve_exactly(gram, objective.targets(order).to(gram), validation[order])
    else:
        others = runner.features(extractor, split[order[MAX_EXACT:]])
        scaled = (features.mul_(scales) for features in others)
        solution = _solve_streaming(basis, scaled, objective, validation, order)

    coefficients = scales[:, None] * _combine(basis, solution.dual)
    return FittedHead(
        coefficients=coefficients,
        intercept=solution.intercept,
        penalty=solution.penalty,
        part_weights=weights,
        scored_rows=order[solution.scored_rows],
        held_out=solution.held_out,
        left_out=validation.method,
        rounding_errors=_output_errors(extractor, sample.rounding_errors, coefficients),
    )


def weigh_parts(
    grams: Mapping[str, Tensor], objective: Objective, validation: Validation, rows: np.ndarray
) -> dict[str, float]:
    """Weights that sum to 1, for the parts that are worth computing.

    Each part comes as the Gram matrix of its features on the series `rows`.
    """
    validation = validation[rows]
    weights = np.ones(len(grams))
    if len(grams) > 1 and validation.can_score().any():
        losses = []
        for gram in grams.values():
            solution = solve_exactly(gram, objective.targets(rows).to(gram), validation)
            losses.append(objective.loss(solution.held_out, rows[solution.scored_rows]))
        weights = (min(losses) / np.array(losses)) ** _SHARPNESS
    weights[weights < _NEGLIGIBLE_WEIGHT * weights.sum()] = 0
    weights /= weights.sum()
    return {name: float(weight) for name, weight in zip(grams, weights, strict=True) if weight}


def _solve_streaming(
    landmarks: Tensor,
    others: Iterator[Tensor],
    objective: Objective,
    validation: Validation,
    order: np.ndarray,
) -> Solution:
    gram = _products(landmarks, landmarks)
    n_targets = objective.targets(order[:1]).shape[1]
    ridge = StreamingRidge(gram, n_targets, validation[order].in_folds())
    start = 0
    for products in itertools.chain([gram], (_products(batch, landmarks) for batch in others)):
        rows = order[start : start + len(products)]
        ridge.add(products, objective.targets(rows).to(products))
        start += len(rows)
    return ridge.solve()


def _stack(batches: Iterable[Tensor], count: int, like: Tensor) -> Tensor:
    """`torch.cat`, without holding every batch and the result at once."""
    table = like.new_empty(count, like.shape[1])
    start = 0
    for batch in batches:
        table[start : start + len(batch)] = batch
        start += len(batch)
    return table


def _products(left: Tensor, right: Tensor) -> Tensor:
    return (left @ right.T).to(solver_device(left.device)).double()


def _combine(basis: Tensor, dual: Tensor) -> Tensor:
    """basisᵀ dual. Its terms can be large and cancel, so they are summed in float64."""
    pieces = [columns.to(dual.device).double().T @ dual for columns in basis.split(4096, dim=1)]
    return torch.cat(pieces).float().to(basis.device)


def _output_errors(
    extractor: FeatureExtractor, errors: Mapping[str, Tensor], coefficients: Tensor
) -> Tensor | None:
    if not extractor.allows_bfloat16:
        return None
    widths = [part.width for part in extractor.parts.values()]
    by_part = zip(extractor.parts, coefficients.split(widths), strict=True)
    return torch.stack([errors[name] @ rows for name, rows in by_part if name in errors]).sum(dim=0)
