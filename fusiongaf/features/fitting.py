"""Fit an extractor on a sample of the training series, and decide whether bfloat16 is harmless."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fusiongaf.data import Prepared, Split, prepare
from fusiongaf.features.batches import BatchRunner, to_batch
from fusiongaf.features.config import IMAGE_PARTS
from fusiongaf.features.extractor import FeatureExtractor
from fusiongaf.training.devices import supports_bfloat16

SAMPLE_SIZE = 600
"""The most series that an extractor is fitted on."""

# Biases and scales are drawn from series that are all in memory at once: this many values of them.
_MAX_VALUES = 1 << 23

# bfloat16 is compared with float32 on this many series. It may move a part's features by this
# share of the spread between series. Most sets show 0.03, and near-identical spectra 0.2 or more.
_COMPARED_SERIES = 12
_MAX_ROUNDING_ERROR = 0.1


@dataclass(frozen=True)
class FittedSample:
    """What fitting an extractor found on its sample.

    Attributes:
        features: Each part's standardised features, a row for each series.
        rounding_errors: For each part in bfloat16, its features less float32's, on a few series.
    """

    features: dict[str, Tensor]
    rounding_errors: dict[str, Tensor]


def fit_extractor(
    extractor: FeatureExtractor, sample: Split, runner: BatchRunner, random: np.random.Generator
) -> FittedSample:
    """Fit every part on `sample`, which holds up to `SAMPLE_SIZE` series."""
    order = random.permutation(len(sample))
    _, n_channels, length = sample.shape
    series = prepare(sample[order[: max(2, _MAX_VALUES // (n_channels * length))]])
    extractor.centre, extractor.unit = centre_and_unit(series)
    batch, _ = to_batch(extractor, series)
    generator = torch.Generator().manual_seed(int(random.integers(2**62)))
    for part in extractor.parts.values():
        part.fit(batch, generator)

    extractor.allow_bfloat16(supports_bfloat16(extractor.device))
    features = _fit_standardisation(extractor, runner.measure(extractor, sample))
    compared_rows = order[:_COMPARED_SERIES]
    if not extractor.allows_bfloat16:
        return FittedSample(features, rounding_errors={})

    extractor.allow_bfloat16(False)
    names = [name for name in extractor.parts if name in IMAGE_PARTS]
    errors = {}
    for name, exact in runner.measure(extractor, sample[compared_rows], names).items():
        errors[name] = features[name][compared_rows] - extractor.parts[name].standardise(exact)
    worst = max(float(error.square().sum(dim=1).mean().sqrt()) for error in errors.values())
    if worst <= _MAX_ROUNDING_ERROR:
        extractor.allow_bfloat16(True)
        return FittedSample(features, errors)
    features |= _fit_standardisation(extractor, runner.measure(extractor, sample, names))
    return FittedSample(features, rounding_errors={})


def _fit_standardisation(
    extractor: FeatureExtractor, measured: dict[str, Tensor]
) -> dict[str, Tensor]:
    features = {}
    for name, values in measured.items():
        part = extractor.parts[name]
        part.fit_standardisation(values)
        features[name] = part.standardise(values)
    return features


def centre_and_unit(series: Prepared) -> tuple[Tensor, Tensor]:
    """Each channel's median, and the mean distance from it in a typical series that is not flat."""
    centres = []
    units = []
    for channel in np.moveaxis(series.X, 1, 0):
        values = channel.astype(np.float64)
        centre = np.nanmedian(values)
        distances = np.nanmean(np.abs(values - centre), axis=1)
        distances = distances[distances > 0]
        centres.append([centre])
        units.append([np.median(distances) if len(distances) else 1.0])
    return torch.tensor(centres, dtype=torch.float64), torch.tensor(units, dtype=torch.float64)
