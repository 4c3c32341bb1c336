"""The frozen features with a ridge head, as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from fusiongaf.data import Prepared, Split
from fusiongaf.data.validation import class_weights
from fusiongaf.estimators.base import SeriesClassifier
from fusiongaf.estimators.inputs import prepared_chunks
from fusiongaf.estimators.ridge.calibration import Classification
from fusiongaf.estimators.ridge.model import RidgeModel
from fusiongaf.estimators.ridge.occlusion import occlusion_shares
from fusiongaf.features.config import BLOCKS, SAMPLE_RANGE
from fusiongaf.features.precision import full_precision
from fusiongaf.options.imaging import DEFAULTS, Norm, Resize, Strategy, Threshold
from fusiongaf.storage import PathLike

# bfloat16 is kept for predictions only if it would move no probability by more than about this.
_MAX_PROBABILITY_SHIFT = 0.02


class FusionRidgeClassifier(SeriesClassifier, RidgeModel):
    """Classify series by ridge regression on `FusionFeatures`. It fits in seconds on a CPU.

    The blocks' weights, the penalty and the probabilities' temperature are chosen on held-out
    training series, in closed form. A Split's groups and overlapping windows are left out together.

    Args:
        size: The side of the images in pixels, for series of 512 samples or more.
        class_weight: "balanced", or a dict from label to weight. It multiplies each class's odds.
        backbone, blocks, pretrained, device, random_state, adapt_size: As in `FusionFeatures`.
        fields, dimension, time_delay, threshold, percentage, norm, normalize: Likewise.
        sample_range, resize, overlapping, n_bins, strategy, n_jobs, verbose: Likewise.

    Attributes:
        block_weights_: Each block's weight, by its name. They sum to 1. A block with a weight of 0
            is never computed again.
        penalty_: The ridge penalty.
        temperature_: What the ridge's outputs are divided by before the softmax.
        validation_: What was left out at a time: "single series", "whole groups" or
            "stretches of time".
        validation_accuracy_: The accuracy on those series, or None if none could be left out. It
            is a little high, since the same series chose the weights.
        image_size_: The side of the images, in pixels.
        extractor_: A torch module from gap-free series to the features of the blocks in use.
        coef_, intercept_: The logits are `extractor_(x) @ coef_.T + intercept_`.
    """

    temperature_: float
    validation_accuracy_: float | None

    _stored_settings = (*RidgeModel._stored_settings, "temperature_", "validation_accuracy_")

    def __init__(
        self,
        size: int = 128,
        *,
        backbone: str = "resnet18",
        blocks: Sequence[str] = BLOCKS,
        pretrained: bool | PathLike = True,
        device: str | torch.device = "auto",
        random_state: int | np.random.RandomState | None = None,
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        adapt_size: bool = True,
        fields: str | Sequence[str] = DEFAULTS["fields"],
        dimension: int = DEFAULTS["dimension"],
        time_delay: int | None = None,
        threshold: Threshold = DEFAULTS["threshold"],
        percentage: float = DEFAULTS["percentage"],
        norm: Norm = DEFAULTS["norm"],
        normalize: bool = DEFAULTS["normalize"],
        sample_range: tuple[float, float] = SAMPLE_RANGE,
        resize: Resize | None = None,
        overlapping: bool = DEFAULTS["overlapping"],
        n_bins: int = DEFAULTS["n_bins"],
        strategy: Strategy = DEFAULTS["strategy"],
        n_jobs: int | None = None,
        verbose: bool = True,
    ) -> None:
        super().__init__(
            size,
            backbone=backbone,
            blocks=blocks,
            pretrained=pretrained,
            device=device,
            random_state=random_state,
            adapt_size=adapt_size,
            fields=fields,
            dimension=dimension,
            time_delay=time_delay,
            threshold=threshold,
            percentage=percentage,
            norm=norm,
            normalize=normalize,
            sample_range=sample_range,
            resize=resize,
            overlapping=overlapping,
            n_bins=n_bins,
            strategy=strategy,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.class_weight = class_weight

    def explain(self, X: Any) -> np.ndarray:
        """How much each sample drove its series' predicted class, as (N, d, n).

        Each series' shares sum to 1, and are NaN past its end. They come from occlusion: how far
        the class's log-odds fall when a stretch around the sample is flattened.
        """
        chunks = prepared_chunks(self._check_input(X))
        return np.concatenate([self._explain(series) for series in chunks])

    def _fit(self, split: Split, codes: np.ndarray) -> None:
        weights = np.array(class_weights(self.class_weight, self.classes_, codes))
        objective = Classification(codes, len(self.classes_))
        head = self._fit_head(split, objective)
        gain = objective.gain(head.held_out, head.scored_rows)
        if head.rounding_errors is not None:
            shift = _probability_shift(gain * head.rounding_errors)
            self.extractor_.allow_bfloat16(shift <= _MAX_PROBABILITY_SHIFT)

        log_weights = np.log(weights.clip(min=1e-300))
        self.coef_ = (gain * head.coefficients).T.contiguous().numpy(force=True)
        self.intercept_ = gain * head.intercept.numpy(force=True) + log_weights
        self.temperature_ = 1 / gain
        self.validation_accuracy_ = None
        if len(head.scored_rows):
            predicted = (gain * head.held_out.numpy(force=True) + log_weights).argmax(axis=1)
            self.validation_accuracy_ = float(np.mean(predicted == codes[head.scored_rows]))

    def _predict_proba(self, series: Prepared) -> np.ndarray:
        return softmax(self._logits(series), axis=1).astype(np.float32)

    def _logits(self, series: Prepared) -> np.ndarray:
        extractor = self._placed_extractor()
        coefficients = torch.tensor(self.coef_, device=extractor.device)
        with full_precision(extractor.device):
            batches = self._runner().features(extractor, Split(series.X))
            logits = torch.cat([features @ coefficients.T for features in batches])
        return logits.numpy(force=True) + self.intercept_

    def _explain(self, series: Prepared) -> np.ndarray:
        extractor = self._placed_extractor()
        shares = np.full(series.X.shape, np.nan, np.float32)
        for row, logits in enumerate(self._logits(series)):
            length = series.lengths[row]
            x = extractor.scale_channels(torch.tensor(series.X[row : row + 1, :, :length]))[0]
            direction = torch.from_numpy(_log_odds_gradient(logits) @ self.coef_).float()
            with full_precision(extractor.device):
                found = occlusion_shares(
                    extractor, x.to(extractor.device), direction.to(extractor.device)
                )
            # A series of one sample was doubled.
            found = found[:, :length]
            shares[row, :, :length] = (found / found.sum()).numpy(force=True)
        return shares


def _probability_shift(logit_errors: Tensor) -> float:
    """About the most that such errors in the logits, (series, classes), move a probability.

    That is three deviations of the error in a difference of two logits, at the steepest slope of
    the softmax, which is ¼.
    """
    centred = logit_errors - logit_errors.mean(dim=1, keepdim=True)
    n_classes = logit_errors.shape[1]
    variance_of_difference = 2 * float(centred.square().mean()) * n_classes / (n_classes - 1)
    return 3 * variance_of_difference**0.5 / 4


def _log_odds_gradient(logits: np.ndarray) -> np.ndarray:
    """The gradient of the predicted class's log-odds with respect to the logits."""
    is_predicted = np.arange(len(logits)) == logits.argmax()
    return is_predicted - softmax(np.where(is_predicted, -np.inf, logits))
