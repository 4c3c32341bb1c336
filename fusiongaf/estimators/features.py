"""The frozen features as a scikit-learn transformer, and what the models on them share."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fusiongaf.data import Split
from fusiongaf.data.validation import series_lengths
from fusiongaf.estimators.base import SeriesModel
from fusiongaf.estimators.inputs import as_seed, as_split, prepared_chunks
from fusiongaf.features.batches import BatchRunner
from fusiongaf.features.config import BLOCKS, PARTS, SAMPLE_RANGE, FeatureConfig
from fusiongaf.features.extractor import FeatureExtractor
from fusiongaf.features.fitting import SAMPLE_SIZE, fit_extractor
from fusiongaf.features.precision import full_precision
from fusiongaf.options.checks import check_bool, check_int
from fusiongaf.options.imaging import DEFAULTS, Norm, Resize, Strategy, Threshold
from fusiongaf.storage import Arrays, PathLike, Settings
from fusiongaf.training.devices import find_device
from fusiongaf.training.memory import check_frozen_memory
from fusiongaf.training.randomness import drawing_from


class FeatureModel(SeriesModel):
    """A model with the options of `FusionFeatures`, which holds a fitted `extractor_`."""

    extractor_: FeatureExtractor

    def __init__(
        self,
        size: int = 128,
        *,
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
        self.size = size
        self.backbone = backbone
        self.blocks = blocks
        self.pretrained = pretrained
        self.device = device
        self.random_state = random_state
        self.adapt_size = adapt_size
        self.fields = fields
        self.dimension = dimension
        self.time_delay = time_delay
        self.threshold = threshold
        self.percentage = percentage
        self.norm = norm
        self.normalize = normalize
        self.sample_range = sample_range
        self.resize = resize
        self.overlapping = overlapping
        self.n_bins = n_bins
        self.strategy = strategy
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def image_size_(self) -> int:
        """The side of the images, in pixels."""
        return self.extractor_.config.size

    def resolve_params(self, n_channels: int, length: int) -> dict[str, Any]:
        config = self._config(n_channels, length)
        params = self.get_params(deep=False)
        params["fields"] = config.imaging.fields
        params["time_delay"] = config.imaging.time_delay
        if not config.has_images:
            del params["size"]
        return params

    def _config(self, n_channels: int, length: int) -> FeatureConfig:
        return FeatureConfig.from_options(self.get_params(deep=False), n_channels, length)

    def _new_extractor(self, split: Split, random: np.random.Generator) -> FeatureExtractor:
        """An unfitted extractor for such series, on the model's device."""
        config = self._config(split.shape[1], int(np.median(series_lengths(split))))
        device = find_device(self.device)
        if config.has_images:
            check_frozen_memory(config.backbone, config.size, device)
        if isinstance(self.pretrained, str | os.PathLike):
            pretrained: bool | str = os.fspath(self.pretrained)
        else:
            pretrained = check_bool("pretrained", self.pretrained)
        generator = torch.Generator().manual_seed(int(random.integers(2**62)))
        with full_precision(device), drawing_from(generator):
            return FeatureExtractor.create(config, pretrained).to(device)

    def _placed_extractor(self) -> FeatureExtractor:
        device = find_device(self.device)
        return self.extractor_ if self.extractor_.device == device else self.extractor_.to(device)

    def _runner(self) -> BatchRunner:
        if self.n_jobs is not None:  # joblib refuses 0 itself
            check_int("n_jobs", self.n_jobs, minimum=-1)
        return BatchRunner(self.n_jobs, bool(self.verbose))

    def _random(self) -> np.random.Generator:
        return np.random.default_rng(as_seed(self.random_state))

    def _saved_params(self) -> Settings:
        # The file must load where there is no such GPU.
        return super()._saved_params() | {"device": "cpu" if str(self.device) == "cpu" else "auto"}

    def _export(self) -> tuple[Settings, Arrays]:
        return self.extractor_.pack()

    def _restore(self, settings: Settings, arrays: Arrays) -> None:
        # Building a network draws its first weights, which must not move the user's random stream.
        with drawing_from(torch.Generator()):
            self.extractor_ = FeatureExtractor.unpack(settings, arrays)


class FusionFeatures(TransformerMixin, FeatureModel):
    """Series to a table of features that need no training, for any scikit-learn model.

    It takes (N, n), (N, d, n), a list of series of any lengths, or a Split, and gives
    (N, features). The features are standardised, and each block's mean squared norm is 1.

    Args:
        size: The side of the images in pixels, for series of 512 samples or more.
        backbone: A convolutional network in timm. It is never trained.
        blocks: Any of "image", "difference", "levels", "spectra", "convolutions" and "trends".
            The default is all but the last.
        pretrained: Whether the backbone has ImageNet weights, or the path of a file of them.
        device: "auto" is a CUDA GPU if there is one, and otherwise the CPU.
        random_state: The same seed gives the same features.
        adapt_size: Give shorter series smaller images, which is faster and as accurate.
        fields: The fields in each channel's image, as in `fuse`.
        dimension, threshold, percentage, norm, normalize, sample_range, n_bins, strategy: Likewise.
        resize: By default "paa" for a series of over twice the size, and otherwise "bilinear".
        overlapping: As in `fuse`. It makes "paa" the way to resize series of any length.
        time_delay: By default 4, or less for series of under 48 samples.
        n_jobs: Batches of series to run at once, through joblib. By default they run one by one,
            each on all of torch's threads, unless `joblib.parallel_config` says otherwise.
        verbose: Show a progress bar on a terminal.

    Attributes:
        block_slices_: Each block's columns, by its name.
        image_size_: The side of the images, in pixels.
        extractor_: A torch module from gap-free series to their features, which can be exported.
            In `spectra` and `convolutions` its values are √2 times those of `transform`.
    """

    def transform(self, X: Any) -> np.ndarray:
        """The features, (N, features), as float32."""
        split = self._check_input(X)
        extractor = self._placed_extractor()
        table = np.empty((len(split), extractor.width), np.float32)
        scales = self.column_scales()
        start = 0
        for series in prepared_chunks(split):
            for features in self._runner().features(extractor, Split(series.X)):
                rows = table[start : start + len(features)]
                np.multiply(features.numpy(force=True), scales, out=rows)
                start += len(features)
        return table

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit` and then `transform`. A small set's features are computed only once."""
        tables: list[np.ndarray] = []
        self._fit_checked(as_split(X), whole_tables=tables)
        return tables[0] * self.column_scales() if tables else self.transform(X)

    @property
    def block_slices_(self) -> dict[str, slice]:
        slices = {}
        start = 0
        for block in self.extractor_.config.blocks:
            width = sum(self.extractor_.parts[name].width for name in PARTS[block])
            slices[block] = slice(start, start + width)
            start += width
        return slices

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Each column's block, and its number in that block."""
        check_is_fitted(self)
        names: list[str] = []
        for block, columns in self.block_slices_.items():
            names.extend(f"{block}_{index}" for index in range(columns.stop - columns.start))
        return np.array(names, dtype=object)

    def _fit(
        self, split: Split, targets: Any, whole_tables: list[np.ndarray] | None = None
    ) -> None:
        """If the sample is the whole set, its features are appended to `whole_tables`."""
        random = self._random()
        runner = self._runner()
        extractor = self._new_extractor(split, random)
        rows = np.sort(random.permutation(len(split))[:SAMPLE_SIZE])
        with full_precision(extractor.device):
            sample = fit_extractor(extractor, split[rows], runner, random)
        self.extractor_ = extractor
        if whole_tables is not None and len(rows) == len(split):
            whole_tables.append(torch.cat(list(sample.features.values()), dim=1).numpy(force=True))

    def column_scales(self) -> np.ndarray:
        """They make a block of two parts count as much as a block of one."""
        scales = np.empty(self.extractor_.width, np.float32)
        for block, columns in self.block_slices_.items():
            scales[columns] = len(PARTS[block]) ** -0.5
        return scales

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
