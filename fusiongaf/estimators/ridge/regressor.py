"""The frozen features with a ridge head, as a scikit-learn regressor."""

from dataclasses import dataclass
from functools import partialmethod
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from fusiongaf.data import Prepared, Split
from fusiongaf.estimators.base import RunSummary, SeriesRegressor
from fusiongaf.estimators.features import FeatureModel
from fusiongaf.estimators.ridge.model import RidgeModel
from fusiongaf.features.config import BLOCKS
from fusiongaf.features.precision import full_precision

# bfloat16 is kept only if its rounding is less than this share of the held-out error.
_MAX_ROUNDING_SHARE = 0.1

# Keeps the loss of a perfect fit above 0.
_LEAST_LOSS = 1e-12


class FusionRidgeRegressor(SeriesRegressor, RidgeModel):
    """Predict a number for each series, by ridge regression on `FusionFeatures`.

    The blocks' weights and the penalty are chosen on held-out training series, in closed form. A
    Split's groups and overlapping windows are left out together. Predictions stay within the range
    of the training targets.

    Args:
        size: The side of the images in pixels, for series of 512 samples or more.
        blocks: As in `FusionFeatures`. The default is all of them, with "trends".
        backbone, pretrained, device, random_state, adapt_size: As in `FusionFeatures`.
        fields, dimension, time_delay, threshold, percentage, norm, normalize: Likewise.
        sample_range, resize, overlapping, n_bins, strategy, n_jobs, verbose: Likewise.

    Attributes:
        block_weights_: Each block's weight, by its name. They sum to 1. A block with a weight of 0
            is never computed again.
        penalty_: The ridge penalty.
        validation_: What was left out at a time: "single series", "whole groups" or
            "stretches of time".
        validation_rmse_: The root mean squared error on those series, or None if none could be
            left out. It is a little low, since the same series chose the weights.
        target_range_: The lowest and the highest training target.
        image_size_: The side of the images, in pixels.
        extractor_: A torch module from gap-free series to the features of the blocks in use.
        coef_, intercept_: The prediction is `extractor_(x) @ coef_ + intercept_`, clipped to
            `target_range_`.
    """

    validation_rmse_: float | None
    target_range_: np.ndarray

    _stored_settings = (*RidgeModel._stored_settings, "validation_rmse_")
    _stored_arrays = (*RidgeModel._stored_arrays, "target_range_")

    # Only one default differs, so the signature is not written out again.
    if not TYPE_CHECKING:
        __init__ = partialmethod(FeatureModel.__init__, blocks=(*BLOCKS, "trends"))

    def output_layer(self) -> nn.Module:
        """A torch module from the features of `extractor_` to the predictions, of shape (N,)."""
        return _ClippedLinear(self.coef_, self.intercept_, self.target_range_)

    def run_summary(self) -> RunSummary:
        summary = super().run_summary()
        if self.validation_rmse_ is not None:
            summary.metrics["validation_rmse"] = self.validation_rmse_
            summary.notes.append(
                f"the weights were chosen on training series held out as {self.validation_}, "
                f"where the RMSE was {self.validation_rmse_:.4g}."
            )
        return summary

    def _fit(self, split: Split, targets: np.ndarray) -> None:
        centre = targets.mean()
        unit = targets.std() or 1.0
        objective = Regression((targets - centre) / unit)
        head = self._fit_head(split, objective)
        dtype = _prediction_dtype(centre, unit)
        self.coef_ = (unit * head.coefficients[:, 0].cpu().double().numpy()).astype(dtype)
        self.intercept_ = (centre + unit * head.intercept.numpy(force=True)).astype(dtype)
        self.target_range_ = np.array([targets.min(), targets.max()], dtype)

        self.validation_rmse_ = None
        error = 0.0
        if len(head.scored_rows):
            error = objective.loss(head.held_out, head.scored_rows) ** 0.5
            self.validation_rmse_ = float(unit * error)
        if head.rounding_errors is not None:
            rounding = float(head.rounding_errors.square().mean().sqrt())
            self.extractor_.allow_bfloat16(rounding <= _MAX_ROUNDING_SHARE * error)

    def _predict(self, series: Prepared) -> np.ndarray:
        extractor = self._placed_extractor()
        output_layer = self.output_layer()
        with full_precision(extractor.device):
            batches = self._runner().features(extractor, Split(series.X))
            return torch.cat([output_layer(features.cpu()) for features in batches]).numpy()


@dataclass(frozen=True)
class Regression:
    """The objective of a regressor: the squared error of standardised targets."""

    values: np.ndarray

    @property
    def strata(self) -> np.ndarray:
        return np.zeros(len(self.values), np.int64)

    def targets(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(self.values[rows, None])

    def loss(self, held_out: Tensor, rows: np.ndarray) -> float:
        predictions = held_out.cpu().clamp(self.values.min(), self.values.max())
        return float((predictions - self.targets(rows)).square().mean()) + _LEAST_LOSS


class _ClippedLinear(nn.Module):
    coefficients: Tensor
    intercept: Tensor
    ends: Tensor

    def __init__(self, coefficients: np.ndarray, intercept: np.ndarray, ends: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("coefficients", torch.tensor(coefficients))
        self.register_buffer("intercept", torch.tensor(intercept))
        self.register_buffer("ends", torch.tensor(ends))

    def forward(self, features: Tensor) -> Tensor:
        outputs = features.to(self.coefficients.dtype) @ self.coefficients + self.intercept
        return outputs.clamp(self.ends[0], self.ends[1])


def _prediction_dtype(centre: float, unit: float) -> type[np.floating]:
    """float32, like the features, unless such targets would lose their digits in it."""
    return np.float32 if abs(centre) < 1e3 * unit and 1e-20 < unit < 1e20 else np.float64
