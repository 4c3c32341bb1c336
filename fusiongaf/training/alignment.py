"""How much of the usual time warp a training set can bear."""

import numpy as np
import torch
from torch import Tensor

from fusiongaf.training.batches import SeriesSet
from fusiongaf.training.devices import seeded
from fusiongaf.training.series import moments, standardised, warp

_PAIRS = 256


def warp_share(series: SeriesSet) -> float:
    """At most 1, and so small that a warp moves a series no further than two of one class lie apart.

    Spectra and outlines line up closely, and their classes differ in details that the usual warp would drown.
    """
    codes, random = series.codes.numpy(), np.random.default_rng(0)
    order = np.lexsort([random.random(len(codes)), codes])
    pairs = np.column_stack([order[:-1], order[1:]])[np.diff(codes[order]) == 0]
    if series.lengths is not None or not len(pairs):
        return 1.0
    moved, apart = [], []
    with seeded(0, torch.device("cpu")):
        for rows in torch.from_numpy(np.resize(random.permutation(pairs), (_PAIRS, 2))).split(32):
            x, sibling = (series.take(side).x for side in rows.T)
            spread = moments(x, None)
            shapes = standardised(spread)
            moved.append(_distance(shapes, warp(x, None, spread)))
            apart.append(_distance(shapes, sibling))
    reach, room = (float(torch.cat(distances).median()) for distances in (moved, apart))
    return float(f"{room / reach:.2g}") if reach > room else 1.0  # rounded, so that every machine agrees


def _distance(shapes: Tensor, others: Tensor) -> Tensor:
    return (shapes - standardised(moments(others, None))).flatten(1).norm(dim=1)
