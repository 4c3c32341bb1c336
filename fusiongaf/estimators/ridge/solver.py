"""Ridge regression whose penalty is chosen on held-out series, with no second pass over them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fusiongaf.estimators.ridge.validation import Validation

PENALTIES = tuple(10 ** (power / 2) for power in range(-8, 3))
"""For features whose mean squared norm is 1."""

# In the streaming form each penalty costs a factorisation for each fold, so it tries fewer.
_STREAMING_PENALTIES = PENALTIES[2::2]

# Used when no series can be held out.
_DEFAULT_PENALTY = 0.01

# A constant feature of this size stands for the intercept, which is then all but unpenalised.
INTERCEPT_FEATURE = 10.0

# Directions among the landmarks with less variance than this are float32's rounding.
_LEAST_EIGENVALUE = 1e-4


@dataclass(frozen=True)
class Solution:
    """A fitted ridge regression: `features @ basis.T @ dual + intercept`.

    The basis is the training series' features, or the landmarks'.

    Attributes:
        dual: (series in the basis, targets).
        intercept: (targets,).
        penalty: The one with the least held-out squared error.
        scored_rows: The series that have a held-out prediction. There may be none.
        held_out: Those predictions, (scored series, targets).
    """

    dual: Tensor
    intercept: Tensor
    penalty: float
    scored_rows: np.ndarray
    held_out: Tensor


def solve_exactly(gram: Tensor, targets: Tensor, validation: Validation) -> Solution:
    """From the float64 Gram matrix of all the series, with one eigendecomposition.

    With G the inverse of the penalised Gram matrix, the dual is G y. A model fitted without the
    series S has the residuals (G_SS)⁻¹ (G y)_S on them (An, Liu and Venkatesh, 2007).
    """
    values, vectors = torch.linalg.eigh(gram + INTERCEPT_FEATURE**2)
    inverses = 1 / (values.clamp(min=0) + gram.new_tensor(PENALTIES)[:, None])
    duals = vectors @ (inverses[:, :, None] * (vectors.T @ targets))
    if validation.one_at_a_time:
        residuals = duals / (inverses @ vectors.square().T)[:, :, None]
    else:
        residuals = _fold_residuals(vectors, inverses, duals, validation)
    rows = np.flatnonzero(validation.can_score())
    best = _best_penalty(residuals[:, rows], PENALTIES)
    return Solution(
        dual=duals[best],
        intercept=INTERCEPT_FEATURE**2 * duals[best].sum(dim=0),
        penalty=PENALTIES[best],
        scored_rows=rows,
        held_out=targets[rows] - residuals[best, rows],
    )


def _fold_residuals(
    vectors: Tensor, inverses: Tensor, duals: Tensor, validation: Validation
) -> Tensor:
    """(penalties, series, targets): each series' residual when its fold is left out."""
    residuals = torch.zeros_like(duals)
    for fold, is_left_out in enumerate(validation.left_out):
        rows = np.flatnonzero(is_left_out)
        own = np.flatnonzero(validation.fold_of[rows] == fold)
        fold_vectors = vectors[rows]
        for index, inverse in enumerate(inverses):
            block = (fold_vectors * inverse) @ fold_vectors.T
            residuals[index, rows[own]] = torch.linalg.solve(block, duals[index, rows])[own]
    return residuals


def _best_penalty(residuals: Tensor, penalties: tuple[float, ...]) -> int:
    if residuals.shape[1] == 0:
        return penalties.index(_DEFAULT_PENALTY)
    return int(residuals.square().sum(dim=(1, 2)).argmin())


class StreamingRidge:
    """Ridge regression on any number of series, in fixed memory and linear time.

    Each series is projected on the span of some landmark series (the Nyström method), and only the
    sums of products are kept: over all series, and over those that each fold leaves out.

    Args:
        gram: The landmarks' float64 Gram matrix.
        n_targets: Columns of the targets.
        validation: For all the series, in the order in which they will be added.
        max_scored: The first so many series that can be scored are kept, to choose the penalty.
    """

    def __init__(
        self, gram: Tensor, n_targets: int, validation: Validation, max_scored: int = 8192
    ) -> None:
        values, vectors = torch.linalg.eigh(gram)
        kept = values > _LEAST_EIGENVALUE
        self._whitening = vectors[:, kept] / values[kept].sqrt()
        self._width = self._whitening.shape[1] + 1
        self._validation = validation
        self._scored_rows = np.flatnonzero(validation.can_score())[:max_scored]
        self._scored: list[Tensor] = []
        self._count = 0
        # Each holds XᵀX and Xᵀy side by side.
        self._total = gram.new_zeros(self._width, self._width + n_targets)
        self._left_out = [torch.zeros_like(self._total) for _ in validation.left_out]

    def add(self, products: Tensor, targets: Tensor) -> None:
        """Take the next series: their features' products with the landmarks', and their targets."""
        constant = products.new_full((len(products), 1), INTERCEPT_FEATURE)
        table = torch.cat([products @ self._whitening, constant, targets], dim=1)
        rows = np.arange(self._count, self._count + len(table))
        self._count += len(table)
        self._total.addmm_(table[:, : self._width].T, table)
        for sums, is_left_out in zip(self._left_out, self._validation.left_out, strict=True):
            selected = table[np.flatnonzero(is_left_out[rows])]
            sums.addmm_(selected[:, : self._width].T, selected)
        is_scored = np.isin(rows, self._scored_rows)
        if is_scored.any():
            self._scored.append(table[np.flatnonzero(is_scored)])

    def solve(self) -> Solution:
        scored = torch.cat(self._scored) if self._scored else self._total[:0]
        targets = scored[:, self._width :]
        predictions = targets.new_zeros(len(_STREAMING_PENALTIES), *targets.shape)
        for fold, sums in enumerate(self._left_out):
            rows = np.flatnonzero(self._validation.fold_of[self._scored_rows] == fold)
            features = scored[rows, : self._width]
            training_sums = self._total - sums
            for index, penalty in enumerate(_STREAMING_PENALTIES):
                predictions[index, rows] = features @ self._coefficients(training_sums, penalty)
        best = _best_penalty(targets - predictions, _STREAMING_PENALTIES)
        coefficients = self._coefficients(self._total, _STREAMING_PENALTIES[best])
        return Solution(
            dual=self._whitening @ coefficients[:-1],
            intercept=INTERCEPT_FEATURE * coefficients[-1],
            penalty=_STREAMING_PENALTIES[best],
            scored_rows=self._scored_rows,
            held_out=predictions[best],
        )

    def _coefficients(self, sums: Tensor, penalty: float) -> Tensor:
        covariance = sums[:, : self._width].clone()
        covariance.diagonal().add_(penalty)
        return torch.cholesky_solve(sums[:, self._width :], torch.linalg.cholesky(covariance))
