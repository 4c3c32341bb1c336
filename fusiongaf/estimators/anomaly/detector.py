"""The anomaly detector, as a scikit-learn outlier detector."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import torch
from sklearn.base import OutlierMixin

from fusiongaf.data import Split, prepare
from fusiongaf.data.validation import series_lengths
from fusiongaf.estimators.anomaly.calibration import (
    conformal_threshold,
    distinct_sample,
    related_series,
)
from fusiongaf.estimators.anomaly.channels import ChannelExtractor
from fusiongaf.estimators.anomaly.diagnosis import Diagnosis
from fusiongaf.estimators.anomaly.scorer import AnomalyScorer
from fusiongaf.estimators.base import RunSummary
from fusiongaf.estimators.features import FeatureModel
from fusiongaf.estimators.inputs import prepared_chunks
from fusiongaf.estimators.unfamiliar import fill_blank_channels, without_long_gaps
from fusiongaf.estimators.unfamiliar.gaps import find_long_gaps
from fusiongaf.features.batches import to_batch
from fusiongaf.features.config import BLOCKS, SAMPLE_RANGE, FeatureConfig
from fusiongaf.features.fitting import centre_and_unit
from fusiongaf.features.precision import full_precision
from fusiongaf.options.checks import check_choice, must_be
from fusiongaf.options.imaging import DEFAULTS, Norm, Resize, Strategy, Threshold
from fusiongaf.options.messages import Message, Option
from fusiongaf.storage import Arrays, PathLike, Settings, add_prefix, strip_prefix
from fusiongaf.training.devices import find_device
from fusiongaf.training.randomness import drawing_from

# The most reference series. With many channels there are fewer, down to the second number.
_MOST_REFERENCES = 1000
_FEWEST_REFERENCES = 200
_REFERENCE_CHANNELS = 12_000

# The channels' units and the convolutions' biases come from at most this many values. The features'
# scales come from a few series, which have about this many channels between them.
_FITTING_VALUES = 1 << 22
_FEW_SERIES = 6
_FEW_CHANNELS = 24

# Among series of one length, a series that is shorter than this share of it has a long gap.
_SHORT_SHARE = 0.75

_FEW_GROUPS = 5

# A z-score of about 30. Thresholds from healthy data mostly lie between -0.5 and -2.
_LENIENT_THRESHOLD = -3.5


class FusionAnomalyDetector(OutlierMixin, FeatureModel):
    """Find series that are unlike the healthy ones that it was fitted on, and say in which channel.

    A series is scored by its distance to the nearest healthy series, in the features of
    `FusionFeatures`. The threshold comes from held-out healthy series: whole groups where a Split
    has them, and otherwise stretches of time. `fit` ignores labels.

    Args:
        size: The side of the images in pixels, for series of 512 samples or more.
        contamination: The share of new healthy series to call anomalies, above 0 and up to 0.5.
        backbone, blocks, pretrained, device, random_state, adapt_size: As in `FusionFeatures`.
        fields, dimension, time_delay, threshold, percentage, norm, normalize: Likewise.
        sample_range, resize, overlapping, n_bins, strategy, n_jobs, verbose: Likewise.

    Attributes:
        offset_: The threshold. A series that scores below it is an anomaly.
        held_out_scores_: The score of each healthy series that the model keeps, when it was held
            out. There are at most 1000, and `offset_` is a quantile of them.
        validation_: What was held out at a time: "whole groups", "stretches of time" or
            "runs of series".
        n_groups_: The groups among those series, or 1 if there are none.
        image_size_: The side of the images, in pixels.
        scorer_: A torch module from gap-free series to `score_samples`, which can be exported.
    """

    offset_: float
    held_out_scores_: np.ndarray
    validation_: str
    n_groups_: int
    scorer_: AnomalyScorer

    _checks_new_data = False

    def __init__(
        self,
        size: int = 128,
        *,
        contamination: float = 0.05,
        backbone: str = "resnet18",
        blocks: Sequence[str] = BLOCKS,
        pretrained: bool | PathLike = True,
        device: str | torch.device = "auto",
        random_state: int | np.random.RandomState | None = None,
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
        self.contamination = contamination

    def score_samples(self, X: Any) -> np.ndarray:
        """Each series' score, (N,). It is higher for a normal series."""
        return self.diagnose(X).scores

    def decision_function(self, X: Any) -> np.ndarray:
        """The score less the threshold, which is negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """1 for a normal series and -1 for an anomaly."""
        return np.where(self.diagnose(X).is_anomaly, -1, 1)

    def diagnose(self, X: Any) -> Diagnosis:
        """Each series' score, its odd channel and, for an anomaly, the reason in words."""
        split, has_gap = self._mark_gaps(self._match_input(X))
        device = find_device(self.device)
        scorer = self.scorer_ if self.extractor_.device == device else self.scorer_.to(device)
        details = []
        for series in prepared_chunks(split):
            with full_precision(device):
                for features in self._runner().features(scorer.extractor, Split(series.X)):
                    details.append(scorer.details(features).numpy(force=True))
        joined = np.concatenate(details, dtype=np.float64)
        return Diagnosis.of(joined, has_gap, self.offset_, self.channels_)

    def resolve_params(self, n_channels: int, length: int) -> dict[str, Any]:
        _check_contamination(self.contamination)
        return super().resolve_params(n_channels, length)

    def run_summary(self) -> RunSummary:
        count = len(self.held_out_scores_)
        notes = [
            f"the threshold comes from {count} healthy series, held out as {self.validation_}."
        ]
        if self.contamination * (count + 1) < 1:
            notes.append(
                f"{count} series are too few to measure a false-alarm rate of "
                f"{self.contamination:g}, so the threshold is extrapolated."
            )
        if 1 < self.n_groups_ < _FEW_GROUPS:
            advice = Message(
                f"the threshold lets new data differ as much as these {self.n_groups_} groups "
                "do. If they are operating conditions that new data will repeat, ",
                Option("group", False),
                " gives a stricter one.",
            )
            notes.append(advice)
        return RunSummary(
            settings={"image_size": self.image_size_},
            metrics={"threshold": self.offset_, "validation": self.validation_},
            notes=notes,
        )

    def _config(self, n_channels: int, length: int) -> FeatureConfig:
        config = super()._config(n_channels, length)
        for block in config.blocks:
            check_choice("blocks", block, BLOCKS)
        return config

    def _select_training_series(self, split: Split) -> Split:
        return without_long_gaps(split, has_classes=False)

    def _fit(self, split: Split, targets: Any) -> None:
        contamination = _check_contamination(self.contamination)
        random = self._random()
        runner = self._runner()
        count = np.clip(_REFERENCE_CHANNELS // split.shape[1], _FEWEST_REFERENCES, _MOST_REFERENCES)
        rows, is_unique = distinct_sample(split, int(count), random)
        is_related, self.validation_, self.n_groups_ = related_series(split, rows)
        sample = split[rows]
        extractor = self._fit_extractor(sample, random)
        device = extractor.device
        scorer = AnomalyScorer(extractor, len(rows)).to(device)
        with full_precision(device):
            features = torch.cat(list(runner.features(extractor, sample)))
            self.held_out_scores_ = scorer.fit(
                features,
                torch.tensor(is_related, device=device),
                torch.tensor(is_unique, device=device),
            )
        self.offset_ = conformal_threshold(self.held_out_scores_, contamination)
        if self.offset_ < _LENIENT_THRESHOLD:
            far = np.count_nonzero(self.held_out_scores_ < _LENIENT_THRESHOLD)
            message = Message(
                f"{far} of {len(rows)} healthy series are very unlike the others, so the threshold "
                "is low and will miss faults. Score the training series to find them, and leave "
                "out any that are not healthy.",
                kind="lenient-threshold",
            )
            warnings.warn(message, stacklevel=4)
        self.extractor_ = extractor
        self.scorer_ = scorer

    def _fit_extractor(self, sample: Split, random: np.random.Generator) -> ChannelExtractor:
        """`sample` is in a random order, so its first series stand for it."""
        plain = self._new_extractor(sample, random)
        extractor = ChannelExtractor(plain.config, plain.config.parts, plain.backbone).to(
            plain.device
        )
        _, n_channels, length = sample.shape
        series = prepare(sample[: max(2, _FITTING_VALUES // (n_channels * length))])
        extractor.centre, extractor.unit = centre_and_unit(series)
        batch, _ = to_batch(extractor, series)
        few, _ = to_batch(
            extractor, prepare(sample[: max(_FEW_SERIES, _FEW_CHANNELS // n_channels)])
        )
        generator = torch.Generator().manual_seed(int(random.integers(2**62)))
        with full_precision(extractor.device):
            extractor.fit_parts(batch, few, generator)
        return extractor

    def _mark_gaps(self, split: Split) -> tuple[Split, np.ndarray]:
        """The series with a reading in every channel, and a mask (N, d) of the long gaps."""
        summary = self.channel_summary_
        assert summary is not None
        has_gap = find_long_gaps(split, summary.spacing)
        lengths = series_lengths(split)
        shortest, longest = self.lengths_
        if shortest == longest:
            # A gap that reaches the end of every channel looks like a shorter series.
            has_gap[lengths < _SHORT_SHARE * shortest] = True
        if not lengths.all():
            means = summary.mean.astype(split.X.dtype)[:, None]
            split = replace(split, series=np.where(lengths[:, None, None] == 0, means, split.X))
        return fill_blank_channels(split, summary.mean), has_gap

    def _export(self) -> tuple[Settings, Arrays]:
        feature_settings, feature_arrays = super()._export()
        scorer_settings, scorer_arrays = self.scorer_.pack()
        settings = {
            "features": feature_settings,
            "scorer": scorer_settings,
            "offset": self.offset_,
            "validation": self.validation_,
            "n_groups": self.n_groups_,
        }
        arrays = add_prefix("features.", feature_arrays) | add_prefix("scorer.", scorer_arrays)
        return settings, arrays | {"held_out_scores": self.held_out_scores_}

    def _restore(self, settings: Settings, arrays: Arrays) -> None:
        with drawing_from(torch.Generator()):
            extractor = ChannelExtractor.unpack(
                settings["features"], strip_prefix("features.", arrays)
            )
        self.extractor_ = extractor
        self.scorer_ = AnomalyScorer.unpack(
            extractor, settings["scorer"], strip_prefix("scorer.", arrays)
        )
        self.offset_ = settings["offset"]
        self.validation_ = settings["validation"]
        self.n_groups_ = settings["n_groups"]
        self.held_out_scores_ = arrays["held_out_scores"]


def _check_contamination(value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) <= 0.5):
        raise ValueError(must_be("contamination", "above 0 and at most 0.5", value))
    return float(value)
