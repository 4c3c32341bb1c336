"""What `fit` and `FusionModule` both do around their steps.

Before the first step they measure the training series. After a short run they update batch norm.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import update_bn

from fusiongaf.networks import FROM_SCRATCH
from fusiongaf.training.batches import Batch
from fusiongaf.training.model import SeriesNetwork
from fusiongaf.training.randomness import drawing_from
from fusiongaf.training.series import moments, warp
from fusiongaf.training.views import even_places

SHORT_RUN_STEPS = 200
BATCH_NORM_BATCHES = 8

_BATCH_SIZE = 32
_MAX_SERIES = 4096
_MAX_IMAGES = 512
_WARP_PAIRS = 256
_MIN_PLANE_DEVIATION = 0.05
# An image's deviation from the mean image, as a share of the deviation of all pixels.
_MAX_VARIATION_TO_CENTER = 0.35
_MIN_VARIATION = 0.01

Take = Callable[[Tensor], Batch]


@torch.no_grad()
def prepare_network(model: SeriesNetwork, take: Take, count: int) -> None:
    """Set the model's statistics and the warp's strength from a fixed sample of training series.

    `take` gathers series by their positions, of which there are `count`.
    """

    def take_checked(rows: Tensor) -> Batch:
        batch = take(rows).to(model.device)
        return Batch(model.check_series(batch.x), batch.y, batch.lengths)

    rows = torch.randperm(count, generator=torch.Generator().manual_seed(0))[:_MAX_SERIES]
    means = []
    variances = []
    labels = []
    equal_lengths = True
    for batch in map(take_checked, rows.split(_BATCH_SIZE)):
        stats = moments(batch.x, batch.lengths)
        means.append(stats.mean)
        variances.append(stats.variance)
        labels.append(batch.y)
        equal_lengths = equal_lengths and batch.lengths is None
    codes = torch.cat(labels)
    if model.levels is not None:
        model.levels.calibrate(torch.cat(means), torch.cat(variances), codes)

    config = model.config
    if config.warp_share is None:
        warp_share = 1.0
        if config.augment and config.crop is None and equal_lengths:
            warp_share = _measure_warp_share(take_checked, rows.numpy(), codes.cpu().numpy())
        model.set_config(replace(config, warp_share=warp_share))
    if config.tuned and config.imaged:
        _calibrate_images(model, map(take_checked, rows[:_MAX_IMAGES].split(_BATCH_SIZE)))
    else:
        model.set_config(replace(model.config, center_images=False))
    model.calibrated.fill_(True)


def _calibrate_images(model: SeriesNetwork, batches: Iterator[Batch]) -> None:
    """Standardise each plane. Where all images are nearly alike, magnify how they differ."""
    count = 0
    total = torch.zeros((), dtype=torch.float64)
    total_of_squares = torch.zeros((), dtype=torch.float64)
    for batch in batches:
        if model.config.crop is None:
            images = model.images(batch.x, batch.lengths)
        else:
            middle_crops = model.crops(batch.x, batch.lengths, even_places(1, model.device))
            images = model.images(middle_crops, None)
        images = images.cpu().double()
        count += len(images)
        total = total + images.sum(0)
        total_of_squares = total_of_squares + images.square().sum(0)
    mean_image = total / count
    between_images = (total_of_squares / count - mean_image.square()).mean((1, 2)).clamp(min=0)
    plane_variance = between_images + mean_image.var((1, 2), correction=0)
    gain = plane_variance.sqrt().clamp(min=_MIN_PLANE_DEVIATION).reciprocal()
    shift = -mean_image.mean((1, 2)) * gain

    variation = float((between_images * gain.square()).mean().sqrt())
    if model.config.center_images is None:
        # A backbone keeps plain images, which are nearer to those that it was pretrained on.
        may_center = model.config.network in FROM_SCRATCH and model.config.crop is None
        nearly_alike = variation < _MAX_VARIATION_TO_CENTER
        model.set_config(replace(model.config, center_images=may_center and nearly_alike))
    if model.mean_image is not None:
        model.mean_image.copy_(mean_image)
        gain = gain / max(variation, _MIN_VARIATION)
    model.gain.copy_(gain)
    model.shift.copy_(shift)


def _measure_warp_share(take: Take, rows: np.ndarray, codes: np.ndarray) -> float:
    """The share of the usual warp that moves a series as far as two of one class lie apart.

    Spectra and outlines line up closely, and differ in details that the usual warp would hide.
    """
    random = np.random.default_rng(0)
    by_class = np.lexsort([random.random(len(codes)), codes])
    neighbours = np.column_stack([rows[by_class[:-1]], rows[by_class[1:]]])
    pairs = neighbours[np.diff(codes[by_class]) == 0]
    if not len(pairs):
        return 1.0
    pairs = np.resize(random.permutation(pairs), (_WARP_PAIRS, 2))
    generator = torch.Generator().manual_seed(0)
    to_warped = []
    to_same_class = []
    for some_pairs in torch.from_numpy(pairs).split(_BATCH_SIZE):
        x = take(some_pairs[:, 0]).x.cpu()
        same_class = take(some_pairs[:, 1]).x.cpu()
        if x.shape != same_class.shape:  # a user's loader may pad each batch to its own width
            return 1.0
        warped = warp(x, None, moments(x, None), generator=generator)
        to_warped.append(_shape_distance(x, warped))
        to_same_class.append(_shape_distance(x, same_class))
    warp_distance = float(torch.cat(to_warped).median())
    class_distance = float(torch.cat(to_same_class).median())
    if warp_distance <= class_distance:
        return 1.0
    return float(f"{class_distance / warp_distance:.2g}")  # rounded, so that all machines agree


def _shape_distance(x: Tensor, other: Tensor) -> Tensor:
    difference = moments(x, None).standardized - moments(other, None).standardized
    return difference.flatten(1).norm(dim=1)


def update_batch_norm(
    model: SeriesNetwork,
    batches: Iterable[Batch],
    steps: int,
    generator: torch.Generator | None = None,
) -> None:
    """Recompute batch norm's statistics after a short run, in which they lag behind the weights."""
    has_frozen_layers = not all(layer.training for layer in model.modules())
    if steps >= SHORT_RUN_STEPS or has_frozen_layers:
        return
    with drawing_from(generator):
        update_bn(itertools.islice(batches, BATCH_NORM_BATCHES), model)
