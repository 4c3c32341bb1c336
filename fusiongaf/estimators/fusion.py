"""The fusion networks as a scikit-learn classifier."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from dataclasses import fields as fields_of
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch

from fusiongaf.data import Prepared, Split, encode_labels
from fusiongaf.data.validation import class_weights
from fusiongaf.estimators.audition import LONG, Audition
from fusiongaf.estimators.base import SeriesClassifier
from fusiongaf.estimators.explanation import saliency
from fusiongaf.estimators.inputs import as_labelled, as_seed, match_channels, prepared_chunks
from fusiongaf.storage import Arrays, PathLike, Settings, under
from fusiongaf.training.alignment import warp_share
from fusiongaf.training.batches import SeriesSet
from fusiongaf.training.checkpoint import read_checkpoint
from fusiongaf.training.devices import find_device, seeded
from fusiongaf.training.loop import Fit, Job, infer
from fusiongaf.training.model import SeriesNetwork
from fusiongaf.training.recipes import Setup, settle, whole
from fusiongaf.training.views import VIEWS


class FusionClassifier(SeriesClassifier):
    """Classify series by their fused images, which are made on the device inside each step and never stored.

    An option left at None is settled by the recipe, the network and the data; `setup_` holds the outcome.

    Args:
        network: "densenet121", "resnet50", "cnn-mha", "cnn", "inception-time" or any timm name.
            "auto" is "densenet121" for one channel and "cnn-mha" for more.
        size: Pixels a side. By default 32 for "cnn", 64 for "cnn-mha" and 128 for a backbone.
        recipe: "tuned" or "paper".
        epochs: By default, enough for about 1500 steps (800 for "cnn"), and up to 20 on a large set.
        batch_size: Series in each step.
        augment: Whether to warp time at random. A number multiplies the usual warp, which `fit` then never weakens.
        class_weight: "balanced", or a dict from label to weight.
        pretrained: Whether a backbone starts from ImageNet weights, or the path of a file of them.
        device: "auto" is a CUDA GPU if there is one, and otherwise the CPU.
        random_state: The same seed gives the same result on the CPU.
        fields: The fields to stack for each channel, as in `fuse`; so are the next six.
        dimension: 3, or less if the series are short.
        time_delay: 4 for one channel and 2 for more, or less if the series are short.
        threshold: "auto" is "point" in the paper's recipe for several channels, and otherwise None.
        percentage: For the thresholds "point" and "distance".
        resize: "bilinear" or "paa".
        sample_range: (-1, 1) in the paper's recipe, and otherwise (-0.95, 0.95).
        levels: Whether each channel's level and amplitude reach the logits beside the images.
        weigh_channels: Learn a weight for each field of each channel.
        learning_rate: The peak rate.
        weight_decay: AdamW's.
        view: Image each series "whole", or let its "crops" or those of its "envelope" vote. In the tuned recipe,
            "auto" chooses on held-out training series if they have 1024 samples or more, and is otherwise "whole".
        crop: Samples in each crop. By default it is chosen as the view is.
        votes: Crops of a series that vote on its label. By default, enough to cover it twice, up to 32.
        cuda_graph: Replay the step as a graph on a CUDA GPU. Turn it off for a backbone that cannot be captured.
        verbose: Show a progress bar on a terminal.

    Attributes:
        setup_: The arguments of the network, the imaging, the view and the optimiser as they were settled, under
            their own names; and `warp_share`, the share of the usual warp that the training series could bear.
        network_: A torch module from series to log-probabilities.
        history_: "loss" for each epoch; with a validation set, also "validation_loss" and "validation_accuracy".
        view_scores_: The "view", "crop", held-out "accuracy" and "loss" of each view that was tried.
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
        fields: str | Sequence[str] = ("gasf", "gadf", "rp"),
        dimension: int | None = None,
        time_delay: int | None = None,
        threshold: float | Literal["auto", "point", "distance"] | None = "auto",
        percentage: float = 10,
        resize: Literal["bilinear", "paa"] = "bilinear",
        sample_range: tuple[float, float] | None = None,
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
        self.network, self.size, self.recipe = network, size, recipe
        self.epochs, self.batch_size, self.augment, self.class_weight = epochs, batch_size, augment, class_weight
        self.pretrained, self.device, self.random_state = pretrained, device, random_state
        self.fields, self.dimension, self.time_delay = fields, dimension, time_delay
        self.threshold, self.percentage, self.resize = threshold, percentage, resize
        self.sample_range, self.levels, self.weigh_channels = sample_range, levels, weigh_channels
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.view, self.crop, self.votes = view, crop, votes
        self.cuda_graph, self.verbose = cuda_graph, verbose

    def fit(self, X: Any, y: Any = None, *, validation: Any = None, checkpoint: PathLike | None = None) -> Self:
        """Train on `X`: (N, n), (N, d, n), a list of series of any lengths, or a Split with its own labels.

        Args:
            validation: `(X, y)` or a Split, scored into `history_` as training goes. It does not affect the weights.
            checkpoint: A file in which to keep the unfinished run. The same call resumes from it, and removes it.

        Raises:
            FloatingPointError: The loss is not finite.
            OSError: The pretrained weights cannot be had.
        """
        return self._fit_checked(as_labelled(X, y), validation=validation, checkpoint=checkpoint)

    def _fit(self, split: Split, codes: np.ndarray, validation: Any = None, checkpoint: PathLike | None = None) -> None:
        checkpoint = None if checkpoint is None else Path(checkpoint).expanduser()
        device, train = find_device(self.device), SeriesSet(split, codes)
        graphed, length = self.cuda_graph and device.type == "cuda", train.typical_length
        settled = partial(self._settle, split.shape[1], len(self.classes_), length)
        # A multiple that the user gave stands as it is.
        if settled().augment and isinstance(self.augment, bool | np.bool_ | None) and self.view in ("auto", "whole"):
            settled = partial(settled, warp_share=warp_share(train))
        job = Job(
            settled(),
            os.fspath(self.pretrained) if isinstance(self.pretrained, os.PathLike) else self.pretrained,
            None if self.epochs is None else whole("epochs", self.epochs, 1),
            whole("batch_size", self.batch_size, 2),
            class_weights(self.class_weight, self.classes_, codes),
            as_seed(self.random_state),
        )
        held_out = None if validation is None else self._validation_set(validation)
        if views := self._open_views(job.setup, length):
            if checkpoint is not None and checkpoint.exists():
                saved = read_checkpoint(checkpoint)
                chosen, scores = saved["hyper_parameters"], saved["fusiongaf"].get("view_scores", [])
            else:
                audition = Audition(settled, job, split, codes, device)
                chosen = audition.choose(views, self.crop, length, graphed=graphed, verbose=self.verbose).row
                scores = [hearing.row for hearing in audition.hearings]
            setup = settled(view=chosen.get("view", "whole"), crop=chosen.get("crop"))
            job = replace(job, setup=setup, asked_view=(self.view, self.crop), view_scores=scores)
        fit = Fit(job, train, held_out, device, checkpoint)
        self.history_ = fit.run(graphed=graphed, verbose=self.verbose)
        self.network_, self.view_scores_ = fit.model, job.view_scores
        if checkpoint is not None:
            checkpoint.unlink(missing_ok=True)

    def _settle(self, n_channels: int, n_classes: int, length: int, **chosen: Any) -> Setup:
        """A view that is still to be chosen stands as "whole"."""
        options = {field.name: getattr(self, field.name) for field in fields_of(Setup) if hasattr(self, field.name)}
        if self.view == "auto" or (self.view in VIEWS and self.crop is None):
            options |= {"view": "whole", "crop": None}
        return settle(n_channels=n_channels, n_classes=n_classes, length=length, **options | chosen)

    def _open_views(self, setup: Setup, length: int) -> tuple[str, ...]:
        """The views to choose among, or none if nothing is left to choose."""
        if self.view != "auto":
            return (self.view,) if self.view != "whole" and self.crop is None else ()
        return VIEWS if self.crop is not None or (length >= LONG and setup.imaged and setup.tuned) else ()

    def _validation_set(self, validation: Any) -> SeriesSet:
        if not (isinstance(validation, Split) or (isinstance(validation, tuple | list) and len(validation) == 2)):
            raise ValueError(f"validation must be (X, y) or a Split, got {type(validation).__name__}.")
        split = as_labelled(validation) if isinstance(validation, Split) else as_labelled(*validation)
        return SeriesSet(match_channels(split, self.channels_), encode_labels(split.y, self.classes_)[1])

    @property
    def setup_(self) -> Setup:
        return self.network_.setup

    @property
    def channel_weights_(self) -> np.ndarray | None:
        weights = self.network_.channel_weights
        return None if weights is None else weights.numpy(force=True)

    def explain(self, X: Any) -> np.ndarray:
        """How much each sample drove its series' predicted class, as (N, d, n).

        Each series' shares sum to 1, and are NaN past its end. They come from the gradient through `fuse`.
        """
        chunks = prepared_chunks(self._conform(X))
        return np.concatenate([saliency(self._placed(), series, self.batch_size) for series in chunks])

    def _predict_proba(self, series: Prepared) -> np.ndarray:
        return infer(self._placed(), SeriesSet(series), self.batch_size).softmax(1).numpy()

    def _takes_other_windows(self, length: int) -> bool:
        return self.setup_.crop is not None and length >= self.setup_.crop

    def _placed(self) -> SeriesNetwork:
        device = find_device(self.device)
        return self.network_ if self.network_.gain.device == device else self.network_.to(device)

    def _saved_params(self) -> Settings:
        # The file must load where there is no such GPU.
        return super()._saved_params() | {"device": "cpu" if str(self.device) == "cpu" else "auto"}

    def _export(self) -> tuple[Settings, Arrays]:
        arrays = {f"network.{name}": value.numpy(force=True) for name, value in self.network_.state_dict().items()}
        arrays |= {f"history.{name}": values for name, values in self.history_.items()}
        return {"setup": asdict(self.setup_), "view_scores": self.view_scores_}, arrays

    def _restore(self, settings: Settings, arrays: Arrays) -> None:
        with seeded(0, torch.device("cpu")):
            self.network_ = SeriesNetwork(Setup(**settings["setup"])).eval()
        weights = under("network.", arrays)
        self.network_.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
        self.history_, self.view_scores_ = under("history.", arrays), settings.get("view_scores", [])
