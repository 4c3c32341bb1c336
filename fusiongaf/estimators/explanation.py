"""Which samples drove a prediction: SmoothGrad of its log-odds, through `fuse`, times the input."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

from fusiongaf.data import Prepared
from fusiongaf.options.messages import Message, Option
from fusiongaf.training.batches import Batch, SeriesSet
from fusiongaf.training.config import ModelConfig
from fusiongaf.training.model import SeriesNetwork
from fusiongaf.training.precision import full_float32
from fusiongaf.training.series import moments, series_lengths

# The angular fields are steep near a series' extremes, so a single gradient is spiky.
_NOISY_COPIES = 8
# As shares of a channel's deviation. Antialiasing takes away about half of the noise.
_NOISE = 0.3
_NOISE_BEFORE_SMOOTHING = 0.7


def saliency(model: SeriesNetwork, series: Prepared, batch_size: int) -> np.ndarray:
    """Each sample's share of its series' prediction, (N, d, n). It is NaN past a series' end."""
    model.eval()
    batches = SeriesSet(series).in_order(max(1, batch_size // model.config.votes), model.device)
    with full_float32(model.device):
        contributions = torch.cat([_contributions(model, batch) for batch in batches]).cpu().numpy()
    shares = np.zeros(series.X.shape, np.float32)
    shares[..., : contributions.shape[2]] = contributions
    within_series = np.arange(series.X.shape[2]) < series.lengths[:, None, None]
    shares = np.where(within_series, shares, np.nan)
    totals = np.nansum(shares, axis=(1, 2), keepdims=True)
    return shares / np.where(totals > 0, totals, 1)


def _contributions(model: SeriesNetwork, batch: Batch) -> Tensor:
    """What each sample's distance from its channel's mean adds to the predicted class's odds."""
    stats = moments(batch.x, batch.lengths)
    x = stats.centered + stats.mean
    with torch.no_grad():
        predicted = model(batch).argmax(1, keepdim=True)
    # Drawn in order of time and shared by the batch, so that no series depends on the others.
    noise_shape = (x.shape[2], x.shape[1], _NOISY_COPIES)
    noise = np.random.default_rng(0).standard_normal(noise_shape, np.float32).T
    config = model.config
    strength = _NOISE
    if config.smooths_series and config.crop is None:
        strength = _NOISE_BEFORE_SMOOTHING
    gradient = torch.zeros_like(x)
    for draw in torch.from_numpy(noise).to(x.device):
        noisy = x + strength * stats.variance.sqrt() * draw
        gradient += _log_odds_gradient(model, noisy, batch.lengths, predicted)
    in_favour = (gradient * stats.centered).clamp(min=0)
    lengths = series_lengths(x, batch.lengths).expand(len(x)).tolist()
    smoothed = [
        _spread_over_pixel(row, length, config)
        for row, length in zip(in_favour, lengths, strict=True)
    ]
    return torch.stack(smoothed)


@torch.enable_grad()
def _log_odds_gradient(
    model: SeriesNetwork, x: Tensor, lengths: Tensor | None, predicted: Tensor
) -> Tensor:
    log_proba = model(x.requires_grad_(), lengths)
    log_others = log_proba.scatter(1, predicted, -torch.inf).logsumexp(1)
    log_odds = log_proba.gather(1, predicted).sum() - log_others.sum()
    (gradient,) = torch.autograd.grad(log_odds, x, allow_unused=True)
    if gradient is None:
        message = Message(
            Option("fields", model.config.fields),
            " with ",
            Option("threshold", model.config.threshold),
            " have no gradient.",
        )
        raise ValueError(message)
    return gradient


def _spread_over_pixel(contributions: Tensor, length: int, config: ModelConfig) -> Tensor:
    """The image cannot tell apart the samples under one pixel, so they share their part."""
    if not config.imaged:
        return contributions
    samples_per_pixel = (config.crop or length) // config.size
    return avg_pool1d(contributions, 2 * samples_per_pixel + 1, stride=1, padding=samples_per_pixel)
