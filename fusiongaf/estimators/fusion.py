"""The fusion networks as a scikit-learn classifier."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from dataclasses import fields as dataclass_fields
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch

from fusiongaf.data import Prepared, Split, encode_labels
from fusiongaf.data.validation import class_weights
from fusiongaf.estimators.base import RunSummary, SeriesClassifier
from fusiongaf.estimators.explanation import saliency
from fusiongaf.estimators.inputs import as_labelled, as_new_split, as_seed, prepared_chunks
from fusiongaf.estimators.unfamiliar import without_long_gaps
from fusiongaf.estimators.view_selection import ViewSelector
from fusiongaf.options.checks import check_choice, check_int
from fusiongaf.options.imaging import DEFAULTS, Norm, Resize, Strategy, Threshold
from fusiongaf.options.messages import Message, Option
from fusiongaf.storage import Arrays, PathLike, Settings, strip_prefix
from fusiongaf.training.batches import SeriesSet
from fusiongaf.training.checkpoint import Checkpoint, TrainConfig, read_checkpoint
from fusiongaf.training.config import ModelConfig, resolve_config
from fusiongaf.training.devices import find_device
from fusiongaf.training.inference import predict_log_proba
from fusiongaf.training.model import SeriesNetwork
from fusiongaf.training.randomness import drawing_from
from fusiongaf.training.trainer import Trainer
from fusiongaf.training.views import VIEWS


class FusionClassifier(SeriesClassifier):
    """Classify series by their fused images, which each step makes on the device and never stores.

    An option left at None follows from the recipe, the network and the data. `setup_` holds the
    values that were used.

    Args:
        network: "densenet121", "resnet50", "cnn-mha", "cnn", "inception-time" or any timm name.
            "auto" is "densenet121" for one channel and "cnn-mha" for more.
        size: Pixels a side. By default 32 for "cnn", 64 for "cnn-mha" and 128 for a backbone.
        recipe: "tuned" or "paper".
        epochs: By default, enough for about 1500 steps (800 for "cnn"), and up to 20 on a large
            set.
        batch_size: Series in each step.
        augment: Whether to warp time at random. A number multiplies the usual warp, and `fit`
            then never weakens it.
        class_weight: "balanced", or a dict from label to weight.
        pretrained: Whether a backbone starts from ImageNet weights, or the path of a file of them.
        device: "auto" is a CUDA GPU if there is one, and otherwise the CPU.
        random_state: The same seed gives the same result on the same CPU.
        fields, norm, percentage, normalize, resize, overlapping, n_bins, strategy: As in `fuse`.
        dimension: As in `fuse`. By default 3, or less if the series are short.
        time_delay: As in `fuse`. By default 4 for one channel and 2 for more, or less if the
            series are short.
        threshold: As in `fuse`. "auto" is "point" in the paper's recipe for several channels, and
            otherwise None.
        sample_range: As in `fuse`. By default (-0.95, 0.95), and (-1, 1) in the paper's recipe.
        levels: Whether each channel's level and amplitude reach the logits beside the images.
            By default they do in the tuned recipe, unless they only tell a few recordings apart.
        weigh_channels: Learn a weight for each field of each channel.
        learning_rate: The peak rate.
        weight_decay: AdamW's.
        view: Image each series "whole", or let its "crops" or those of its "envelope" vote. In the
            tuned recipe, "auto" chooses on held-out training series. In the paper's it is "whole".
        crop: Samples in each crop. By default it is chosen as the view is.
        votes: Crops of a series that vote on its label. By default they cover it twice, up to 32
            crops, and in the tuned recipe always at least once.
        cuda_graph: Replay the step as a graph on a CUDA GPU. If a network cannot be captured,
            training goes on without a graph, with a warning.
        verbose: Show a progress bar on a terminal.

    Attributes:
        setup_: The options of the network, the imaging, the view and the optimiser as they were
            used, under their own names. It also has `warp_share`, the share of the usual warp that
            was applied, and `center_images`, whether the mean image is subtracted.
        network_: A torch module from series to log-probabilities.
        history_: "loss" for each epoch. With a validation set, also "validation_loss" and
            "validation_accuracy".
        view_scores_: The "view", "crop", held-out "accuracy" and "loss" of each view that was
            tried.
        channel_weights_: (channels, fields), summing to 1; None without `weigh_channels`.
    """

    network_: SeriesNetwork
    history_: dict[str, np.ndarray]
    view_scores_: list[dict[str, Any]]

    def __init__(
        self,
        network: str = "auto",
        size: int | None = None,
        recipe: Literal["tuned", "paper"] = "tuned",
        *,
        epochs: int | None = None,
        batch_size: int = 32,
        augment: bool | float | None = None,
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        pretrained: bool | PathLike = True,
        device: str | torch.device = "auto",
        random_state: int | np.random.RandomState | None = None,
        fields: str | Sequence[str] = DEFAULTS["fields"],
        dimension: int | None = None,
        time_delay: int | None = None,
        norm: Norm = DEFAULTS["norm"],
        threshold: Threshold | Literal["auto"] = "auto",
        percentage: float = DEFAULTS["percentage"],
        normalize: bool = DEFAULTS["normalize"],
        resize: Resize = DEFAULTS["resize"],
        overlapping: bool = DEFAULTS["overlapping"],
        sample_range: tuple[float, float] | None = None,
        n_bins: int = DEFAULTS["n_bins"],
        strategy: Strategy = DEFAULTS["strategy"],
        levels: bool | None = None,
        weigh_channels: bool = False,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        view: Literal["auto", "whole", "crops", "envelope"] = "auto",
        crop: int | None = None,
        votes: int | None = None,
        cuda_graph: bool = True,
        verbose: bool = True,
    ) -> None:
        self.network = network
        self.size = size
        self.recipe = recipe
        self.epochs = epochs
        self.batch_size = batch_size
        self.augment = augment
        self.class_weight = class_weight
        self.pretrained = pretrained
        self.device = device
        self.random_state = random_state
        self.fields = fields
        self.dimension = dimension
        self.time_delay = time_delay
        self.norm = norm
        self.threshold = threshold
        self.percentage = percentage
        self.normalize = normalize
        self.resize = resize
        self.overlapping = overlapping
        self.sample_range = sample_range
        self.n_bins = n_bins
        self.strategy = strategy
        self.levels = levels
        self.weigh_channels = weigh_channels
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.view = view
        self.crop = crop
        self.votes = votes
        self.cuda_graph = cuda_graph
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any = None, *, validation: Any = None, checkpoint: PathLike | None = None
    ) -> Self:
        """Train on `X`: (N, n), (N, d, n), a list of series of any lengths, or a labelled Split.

        Args:
            validation: `(X, y)` or a Split, scored into `history_` as training goes. It does not
                affect the weights.
            checkpoint: A file in which to keep the unfinished run. The same call resumes from it,
                and removes it at the end.

        Raises:
            FloatingPointError: The loss is not finite.
            OSError: The pretrained weights cannot be loaded.
        """
        split = as_labelled(X, y)
        path = None if checkpoint is None else Path(checkpoint).expanduser()
        unfinished = read_checkpoint(path) if path and path.exists() else None
        if not (unfinished and unfinished.keeps_long_gaps):
            split = without_long_gaps(split)
        return self._fit_checked(split, validation=validation, path=path, unfinished=unfinished)

    def _select_training_series(self, split: Split) -> Split:
        return split  # `fit` has chosen them, since that depends on the checkpoint.

    def _fit(
        self,
        split: Split,
        codes: np.ndarray,
        validation: Any = None,
        path: Path | None = None,
        unfinished: Checkpoint | None = None,
    ) -> None:
        device = find_device(self.device)
        graphed = self.cuda_graph and device.type == "cuda"
        train = SeriesSet(split, codes)
        length = train.typical_length
        make_config: Callable[..., ModelConfig] = partial(
            self._make_config,
            n_channels=split.shape[1],
            n_classes=len(self.classes_),
            length=length,
        )
        config = make_config()
        train_config = self._make_train_config(codes)
        validation_set = None if validation is None else self._make_validation_set(validation)

        view_scores: list[dict[str, Any]] = []
        if unfinished and unfinished.view_scores:
            view_scores = unfinished.view_scores
            config = make_config(view=unfinished.config.view, crop=unfinished.config.crop)
            if self.levels is None:
                config = replace(config, levels=unfinished.config.levels)
        elif not unfinished and self._view_is_open(config, length):
            selector = ViewSelector(
                make_config,
                train_config,
                split,
                codes,
                length=length,
                device=device,
                graphed=graphed,
                verbose=self.verbose,
            )
            view = selector.select(self.view, self.crop)
            view_scores = [result.as_dict() for result in selector.results]
            config = make_config(view=view.name, crop=view.crop)
            if self.levels is None and config.levels and selector.levels_mislead():
                config = replace(config, levels=False)
        if view_scores or self._view_needs_trials():
            train_config = replace(train_config, requested_view=(self.view, self.crop))

        trainer = Trainer(
            config,
            train_config,
            train,
            device,
            validation=validation_set,
            checkpoint_path=path,
            resume_from=unfinished,
            view_scores=view_scores,
        )
        self.history_ = trainer.run(graphed=graphed, verbose=self.verbose)
        self.network_ = trainer.model
        self.view_scores_ = view_scores
        if path is not None:
            path.unlink(missing_ok=True)

    def _config_options(self) -> dict[str, Any]:
        """The parameters that are also attributes of `ModelConfig`."""
        names = [field.name for field in dataclass_fields(ModelConfig)]
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    def _make_config(self, **overrides: Any) -> ModelConfig:
        """A view that is still to be chosen stands as "whole"."""
        options = self._config_options()
        check_choice("view", self.view, ("auto", *VIEWS))
        if self.view == "auto" or self.crop is None:
            options |= {"view": "whole", "crop": None}
        return resolve_config(**options | overrides)

    def _make_train_config(self, codes: np.ndarray) -> TrainConfig:
        pretrained = self.pretrained
        return TrainConfig(
            pretrained=os.fspath(pretrained) if isinstance(pretrained, os.PathLike) else pretrained,
            epochs=None if self.epochs is None else check_int("epochs", self.epochs),
            batch_size=check_int("batch_size", self.batch_size, minimum=2),
            class_weight=class_weights(self.class_weight, self.classes_, codes),
            seed=as_seed(self.random_state),
        )

    def _view_needs_trials(self) -> bool:
        """Whether the user gave a view without its crop, or a crop without its view."""
        if self.view == "auto":
            return self.crop is not None
        return self.view != "whole" and self.crop is None

    def _view_is_open(self, config: ModelConfig, length: int) -> bool:
        # An image reads two samples for each line, and so shows all of a series up to that length.
        may_lose_detail = config.imaged and length > 2 * config.size
        may_choose = self.view == "auto" and config.tuned and may_lose_detail
        return may_choose or self._view_needs_trials()

    def _make_validation_set(self, validation: Any) -> SeriesSet:
        if isinstance(validation, Split):
            split = as_new_split(validation, self.channels_, self.load_options_)
        elif isinstance(validation, tuple | list) and len(validation) == 2:
            split = as_new_split(validation[0], self.channels_, self.load_options_, validation[1])
        else:
            kind = type(validation).__name__
            raise ValueError(f"validation must be (X, y) or a Split, got {kind}.")
        _, codes = encode_labels(split.y, self.classes_)
        return SeriesSet(split, codes)

    @property
    def setup_(self) -> ModelConfig:
        return self.network_.config

    @property
    def channel_weights_(self) -> np.ndarray | None:
        weights = self.network_.channel_weights
        return None if weights is None else weights.numpy(force=True)

    def explain(self, X: Any) -> np.ndarray:
        """How much each sample drove its series' predicted class, as (N, d, n).

        Each series' shares sum to 1, and are NaN past its end. They come from the gradient through
        `fuse`.
        """
        chunks = prepared_chunks(self._check_input(X))
        network = self._network_on_device()
        return np.concatenate([saliency(network, series, self.batch_size) for series in chunks])

    def resolve_params(self, n_channels: int, length: int) -> dict[str, Any]:
        config = self._make_config(n_channels=n_channels, n_classes=2, length=length)
        # These also depend on the series themselves.
        names = self._config_options().keys() - {"augment", "levels", "view", "crop", "votes"}
        params = self.get_params(deep=False) | {name: getattr(config, name) for name in names}
        if not config.imaged:
            del params["size"]
        return params

    def run_summary(self) -> RunSummary:
        from fusiongaf.report.learning import plot_history

        config = self.setup_
        metrics: dict[str, Any] = {}
        notes: list[str] = []
        weights = self.channel_weights_
        if weights is not None:
            metrics["channel_weights"] = dict(zip(self.channels_, weights, strict=True))
        if self.view_scores_:
            metrics["views"] = self.view_scores_
            crop = Message(" with ", Option("crop", config.crop)) if config.crop else ""
            view = Option("view", config.view)
            notes.append(Message("chose ", view, crop, " on held-out training series."))
        return RunSummary(
            settings={"setup": asdict(config) | {"epochs": len(self.history_["loss"])}},
            metrics=metrics,
            notes=notes,
            plot_learning_curve=partial(plot_history, self.history_),
        )

    def _predict_proba(self, series: Prepared) -> np.ndarray:
        log_proba = predict_log_proba(self._network_on_device(), SeriesSet(series), self.batch_size)
        return log_proba.softmax(1).numpy()

    def _takes_other_windows(self, length: int) -> bool:
        return self.setup_.crop is not None and length >= self.setup_.crop

    def _network_on_device(self) -> SeriesNetwork:
        device = find_device(self.device)
        if self.network_.device != device:
            self.network_.to(device)
        return self.network_

    def _saved_params(self) -> Settings:
        # The file must load where there is no such GPU.
        device = "cpu" if str(self.device) == "cpu" else "auto"
        return super()._saved_params() | {"device": device}

    def _export(self) -> tuple[Settings, Arrays]:
        weights = self.network_.state_dict(prefix="network.")
        arrays = {name: value.numpy(force=True) for name, value in weights.items()}
        arrays |= {f"history.{name}": values for name, values in self.history_.items()}
        return {"setup": asdict(self.setup_), "view_scores": self.view_scores_}, arrays

    def _restore(self, settings: Settings, arrays: Arrays) -> None:
        with drawing_from(torch.Generator()):  # leaves the global generator alone
            self.network_ = SeriesNetwork(ModelConfig(**settings["setup"])).eval()
        stored = strip_prefix("network.", arrays)
        weights = {name: torch.from_numpy(value) for name, value in stored.items()}
        self.network_.load_state_dict(weights)
        self.history_ = strip_prefix("history.", arrays)
        self.view_scores_ = settings.get("view_scores", [])
