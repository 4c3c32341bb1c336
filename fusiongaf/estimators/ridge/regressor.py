"""The frozen features with a ridge head, as a scikit-learn regressor."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from fusiongaf.data import Prepared, Split
from fusiongaf.estimators.base import SeriesRegressor
from fusiongaf.estimators.ridge.model import RidgeModel
from fusiongaf.features.precision import full_precision

# bfloat16 is kept only if its rounding is less than this share of the held-out error.
_MAX_ROUNDING_SHARE = 0.1


class FusionRidgeRegressor(SeriesRegressor, RidgeModel):
    """Predict a number for each series, by ridge regression on `FusionFeatures`."""

    validation_rmse_: float | None

    _stored_settings = (*RidgeModel._stored_settings, "validation_rmse_")

    def output_layer(self) -> nn.Module:
        """A torch module from the features of `extractor_` to the predictions, of shape (N,)."""
        return LinearOutput(self.coef_, self.intercept_)

    def _fit(self, split: Split, targets: np.ndarray) -> None:
        centre = targets.mean()
        unit = targets.std() or 1.0
        objective = Regression((targets - centre) / unit)
        head = self._fit_head(split, objective)
        dtype = _prediction_dtype(centre, unit)
        self.coef_ = (unit * head.coefficients[:, 0].cpu().double().numpy()).astype(dtype)
        self.intercept_ = (centre + unit * head.intercept.numpy(force=True)).astype(dtype)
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


def _prediction_dtype(centre: float, unit: float) -> type[np.floating]:
    """float32, like the features, unless such targets would lose their digits in it."""
    return np.float32 if abs(centre) < 1e3 * unit and 1e-20 < unit < 1e20 else np.float64


class LinearOutput(nn.Module):
    coefficients: Tensor
    intercept: Tensor

    def __init__(self, coefficients: np.ndarray, intercept: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("coefficients", torch.tensor(coefficients))
        self.register_buffer("intercept", torch.tensor(intercept))

    def forward(self, features: Tensor) -> Tensor:
        return features.to(self.coefficients.dtype) @ self.coefficients + self.intercept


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
        return float((held_out.cpu() - self.targets(rows)).square().mean()) + 1e-12
