"""Predictions of a trained network."""

import torch
from torch import Tensor

from fusiongaf.training.batches import SeriesSet
from fusiongaf.training.model import SeriesNetwork
from fusiongaf.training.precision import full_float32


@torch.no_grad()
def predict_log_proba(model: SeriesNetwork, series: SeriesSet, batch_size: int) -> Tensor:
    """Log-probabilities (N, classes), computed in float32 and returned on the CPU."""
    model.eval()
    if model.device.type != "cpu":
        batch_size *= 8  # with no gradients to keep, a GPU has room for more
    with full_float32(model.device):
        parts = [model(batch) for batch in series.in_order(batch_size, model.device)]
    log_proba = torch.cat(parts).cpu()
    if log_proba.isnan().any():
        raise FloatingPointError(
            "the network's output is not finite: it has diverged, or a series is out of range."
        )
    return log_proba
