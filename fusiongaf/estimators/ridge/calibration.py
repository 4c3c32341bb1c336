"""Classes as ridge targets, and the softmax temperature that turns outputs into probabilities."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

# The gain is the inverse of the temperature.
_GAIN_BOUNDS = (0.1, 60)

# With nothing held out, a series that matches a training one gets odds of e⁴ to 1 on each rival.
_DEFAULT_GAIN = 2.0


@dataclass(frozen=True)
class Classification:
    """The objective of a classifier: outputs of 1 for a series' class and -1 for the others."""

    strata: np.ndarray
    n_classes: int

    def targets(self, rows: np.ndarray) -> Tensor:
        return 2 * one_hot(torch.from_numpy(self.strata[rows]), self.n_classes).double() - 1

    def loss(self, held_out: Tensor, rows: np.ndarray) -> float:
        """The log loss, at the best temperature."""
        return self._log_loss(held_out.cpu(), rows, self.gain(held_out, rows))

    def gain(self, held_out: Tensor, rows: np.ndarray) -> float:
        """What to multiply the outputs by for the least held-out log loss."""
        if len(rows) == 0:
            return _DEFAULT_GAIN
        outputs = held_out.cpu()
        best = minimize_scalar(
            lambda log_gain: self._log_loss(outputs, rows, math.exp(log_gain)),
            bounds=np.log(_GAIN_BOUNDS),
            method="bounded",
            options={"xatol": 1e-3},
        )
        return math.exp(best.x)

    def _log_loss(self, held_out: Tensor, rows: np.ndarray, gain: float) -> float:
        # As in Platt scaling, labels are smoothed, so n series without an error prove no certainty.
        labels = torch.from_numpy(self.strata[rows])
        return float(cross_entropy(gain * held_out, labels, label_smoothing=1 / (len(rows) + 2)))
