"""Which samples drove a prediction: the gradient of its log-odds, through `fuse`, back to the series."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

from fusiongaf.data import Prepared
from fusiongaf.training.batches import Batch, SeriesSet
from fusiongaf.training.model import SeriesNetwork
from fusiongaf.training.series import moments

# The angular fields are steep near a series' extremes, so one gradient is spiky. Noisy copies even that out.
_COPIES = 8
_NOISE = 0.3  # of a channel's deviation


def saliency(model: SeriesNetwork, series: Prepared, batch_size: int) -> np.ndarray:
    batches = SeriesSet(series).in_order(max(1, batch_size // model.setup.votes), model.eval().gain.device)
    found = torch.cat([_drives(model, batch) for batch in batches]).cpu().numpy()
    shares = np.zeros(series.X.shape, np.float32)
    shares[..., : found.shape[2]] = found
    shares = np.where(np.arange(series.X.shape[2]) < series.lengths[:, None, None], shares, np.nan)
    totals = np.nansum(shares, axis=(1, 2), keepdims=True)
    return shares / np.where(totals > 0, totals, 1)


def _drives(model: SeriesNetwork, batch: Batch) -> Tensor:
    spread = moments(batch.x, batch.lengths)
    x, deviation = spread.centred + spread.mean, spread.variance.sqrt()
    with torch.no_grad():
        predicted = model(batch).argmax(1, keepdim=True)
    # Drawn step by step and shared by the batch, so that a series' result does not depend on its company.
    noise = np.random.default_rng(0).standard_normal((x.shape[2], x.shape[1], _COPIES), np.float32).T
    slopes = torch.zeros_like(x)
    for draw in torch.from_numpy(noise).to(x.device):
        with torch.enable_grad():
            noisy = (x + _NOISE * deviation * draw).requires_grad_()
            logs = model(noisy, batch.lengths)
            odds = logs.gather(1, predicted).sum() - logs.scatter(1, predicted, -torch.inf).logsumexp(1).sum()
            (gradient,) = torch.autograd.grad(odds, noisy, allow_unused=True)
        if gradient is None:
            raise ValueError(f"fields={model.setup.fields} with threshold={model.setup.threshold!r} have no gradient.")
        slopes += gradient
    # What a sample's departure from its channel's mean adds to the odds. Evidence against the class is left out.
    drives = (slopes * spread.centred).clamp(min=0)
    # An image smaller than its series reads only some samples, so each shares its part with those that it stands for.
    lengths = [x.shape[2]] * len(x) if batch.lengths is None else batch.lengths.tolist()
    reaches = [(model.setup.crop or length) // model.setup.size if model.setup.imaged else 0 for length in lengths]
    return torch.stack([avg_pool1d(row, 2 * reach + 1, 1, reach) for row, reach in zip(drives, reaches, strict=True)])
