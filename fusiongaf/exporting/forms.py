"""Each kind of model as one torch module, from raw series to its answers."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fusiongaf.data import Split
from fusiongaf.estimators.features import FusionFeatures
from fusiongaf.estimators.fusion import FusionClassifier
from fusiongaf.estimators.ridge.classifier import FusionRidgeClassifier
from fusiongaf.estimators.ridge.regressor import FusionRidgeRegressor
from fusiongaf.estimators.unfamiliar import skip_data_check
from fusiongaf.features.extractor import FeatureExtractor
from fusiongaf.options.imaging import ImagingConfig
from fusiongaf.options.messages import Message, Option
from fusiongaf.training.config import ModelConfig

_NETWORK_TOLERANCE = 1e-4
# A feature that counts comparisons moves by a whole count where rounding decides one.
_FEATURES_TOLERANCE = 1e-2

# For "point" and "distance" the file holds all of a series' distances, at about 20 bytes each.
_MAX_PAIRS = 1 << 26
# All of a series' crops pass through the network at once, at a few hundred bytes a pixel.
_MAX_PIXELS = 1 << 24


@dataclass(frozen=True)
class TorchForm:
    """A model's module, and what its answers are checked against.

    Attributes:
        outputs: The names of the module's outputs.
        method: The model's own method for the first output, in float32 on the CPU.
        tolerance: How far the file may be from it.
        has_thresholds: Whether rounding can flip a pixel.
    """

    module: nn.Module
    outputs: list[str]
    method: Callable[[Split], np.ndarray]
    tolerance: float
    has_thresholds: bool

    def reference(self, series: np.ndarray) -> np.ndarray:
        """The model's answers for series in which no value stands for a gap."""
        with skip_data_check():
            return np.asarray(self.method(Split(series, roles={"missing": []})))


def torch_form(model: Any, length: int) -> TorchForm:
    """The form of a copy of `model`, for series of this length. The model itself is not changed."""
    model = copy.deepcopy(model)
    model.set_params(device="cpu", verbose=False)
    if isinstance(model, FusionClassifier):
        return _network_form(model, length)
    model.set_params(n_jobs=1)
    extractor = model.extractor_
    config = extractor.config
    if extractor.backbone is not None and not config.resize_by_length:
        _check_pairs(config.imaging, len(model.channels_), length)
    if isinstance(model, FusionRidgeClassifier):
        module = nn.Sequential(
            model.extractor_, _linear(model.coef_, model.intercept_), nn.Softmax(1)
        )
        return _feature_form(module, ["probabilities"], model.predict_proba)
    if isinstance(model, FusionRidgeRegressor):
        module = nn.Sequential(model.extractor_, model.output_layer())
        return _feature_form(module, ["prediction"], model.predict)
    if isinstance(model, FusionFeatures):
        module = nn.Sequential(model.extractor_, _Scale(model.column_scales()))
        return _feature_form(module, ["features"], model.transform)
    return _feature_form(
        _WithChannels(model.scorer_), ["score", "channel_scores"], model.score_samples
    )


def _network_form(model: FusionClassifier, length: int) -> TorchForm:
    config = model.setup_
    if config.imaged and config.crop is None:
        _check_pairs(config, config.n_channels, length)
    if config.crop is not None:
        _check_crops(config, length)
    module = nn.Sequential(model.network_, nn.Softmax(1))
    return TorchForm(
        module=_FiniteOnly(module).cpu().eval(),
        outputs=["probabilities"],
        method=model.predict_proba,
        tolerance=_NETWORK_TOLERANCE,
        has_thresholds=config.imaged and _has_thresholds(config),
    )


def _feature_form(
    module: nn.Module, outputs: list[str], method: Callable[[Split], np.ndarray]
) -> TorchForm:
    (extractor,) = [part for part in module.modules() if isinstance(part, FeatureExtractor)]
    extractor.allow_bfloat16(False)
    return TorchForm(
        module=_FiniteOnly(module).cpu().eval(),
        outputs=outputs,
        method=method,
        tolerance=_FEATURES_TOLERANCE,
        has_thresholds=extractor.backbone is not None and _has_thresholds(extractor.config.imaging),
    )


def _has_thresholds(imaging: ImagingConfig) -> bool:
    return "mtf" in imaging.fields or ("rp" in imaging.fields and imaging.threshold is not None)


def _check_pairs(imaging: ImagingConfig, n_channels: int, length: int) -> None:
    pairs = n_channels * length**2
    ranks_pairs = "rp" in imaging.fields and isinstance(imaging.threshold, str)
    if ranks_pairs and imaging.resize != "paa" and pairs > _MAX_PAIRS:
        message = Message(
            "in ONNX, ",
            Option("threshold", imaging.threshold),
            f" holds all {pairs:,} distances of a series at once, and the limit is {_MAX_PAIRS:,}. "
            "Train with ",
            Option("resize", "paa"),
            ", with a number as the threshold, or on shorter windows.",
            kind="too-large",
        )
        raise ValueError(message)


def _check_crops(config: ModelConfig, length: int) -> None:
    assert config.crop is not None
    crops = max(config.votes, length // config.crop if config.cover_series else 0)
    most = _MAX_PIXELS // config.size**2
    if crops > most:
        message = Message(
            f"in ONNX, all {crops:,} crops of a series pass through the network at once, and the "
            f"limit at this size is {most:,}. Export with a smaller ",
            Option("length", bare=True),
            ", or train with fewer ",
            Option("votes", bare=True),
            ".",
            kind="too-large",
        )
        raise ValueError(message)


def _linear(weights: np.ndarray, bias: np.ndarray) -> nn.Linear:
    layer = nn.Linear(weights.shape[1], weights.shape[0], device="meta")
    layer.weight = nn.Parameter(torch.tensor(weights, dtype=torch.float32))
    layer.bias = nn.Parameter(torch.tensor(bias, dtype=torch.float32))
    return layer


class _FiniteOnly(nn.Module):
    """Gives NaN for a series with NaN or infinity. A maximum or a comparison would hide those."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, series: Tensor) -> list[Tensor]:
        is_finite = series.isfinite()
        results = self.module(series.where(is_finite, 0))
        has_answer = is_finite.flatten(1).all(1)
        return [
            result.where(has_answer if result.ndim == 1 else has_answer[:, None], torch.nan)
            for result in ([results] if isinstance(results, Tensor) else results)
        ]


class _Scale(nn.Module):
    scales: Tensor

    def __init__(self, scales: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("scales", torch.tensor(scales))

    def forward(self, features: Tensor) -> Tensor:
        return features * self.scales


class _WithChannels(nn.Module):
    """A detector's scores, and those of each channel."""

    def __init__(self, scorer: Any) -> None:
        super().__init__()
        self.scorer = scorer

    def forward(self, series: Tensor) -> tuple[Tensor, Tensor]:
        return self.scorer.with_channels(series)
