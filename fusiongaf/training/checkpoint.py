"""An unfinished `fit` on disk, laid out as a Lightning checkpoint of a `FusionModule`."""

import io
import pickle
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fusiongaf.storage import fingerprint, replacing, settings_digest
from fusiongaf.training.batches import SeriesSet
from fusiongaf.training.config import ModelConfig

FORMAT_VERSION = 2


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """What decides the trained weights, besides the `ModelConfig` and the series.

    Attributes:
        requested_view: The user's `view` and `crop`, if trials then chose what they left open.
    """

    pretrained: bool | str
    epochs: int | None
    batch_size: int
    class_weight: tuple[float, ...]
    seed: int | None
    requested_view: tuple[str, int | None] | None = None


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """The state of a run after `step` steps.

    Attributes:
        digest: The `run_digest` of its series and its `TrainConfig`.
        losses: The loss at each step of the whole run.
        scores: The validation loss and accuracy at each epoch.
        view_scores: The trials that chose the view, so that a resumed run need not repeat them.
        bfloat16: Whether the run may train in bfloat16.
        keeps_long_gaps: A run that began in format 1 also trains on series with a long gap.
        format_1_config: For a file of format 1, the text by which its digest knows its config.
    """

    config: ModelConfig
    weights: dict[str, Tensor]
    optimizer_state: dict[str, Any]
    step: int
    digest: str
    seed: int
    losses: Tensor
    scores: Tensor
    view_scores: list[dict[str, Any]]
    bfloat16: bool
    keeps_long_gaps: bool
    format_1_config: str | None = None

    def write(self, path: Path) -> None:
        content = {
            "pytorch-lightning_version": metadata.version("pytorch-lightning"),
            "hyper_parameters": asdict(self.config) | {"pretrained": False},
            "state_dict": {f"model.{name}": value for name, value in self.weights.items()},
            "optimizer_states": [self.optimizer_state],
            "global_step": self.step,
            "fusiongaf": {
                "format": FORMAT_VERSION,
                "fingerprint": self.digest,
                "seed": self.seed,
                "losses": self.losses,
                "scores": self.scores,
                "view_scores": self.view_scores,
                "bfloat16": self.bfloat16,
                "keeps_long_gaps": self.keeps_long_gaps,
            },
        }
        # Given a file, torch reports a full disk as an obscure RuntimeError.
        buffer = io.BytesIO()
        torch.save(content, buffer)
        with replacing(path) as partial:
            partial.write_bytes(buffer.getbuffer())

    def is_of_run(self, train_config: TrainConfig, series: SeriesSet, total_steps: int) -> bool:
        """Whether the checkpoint was written by a run with these settings and series."""
        if self.format_1_config is None:
            return self.digest == run_digest(train_config, series, total_steps)
        settings = (
            f"Job(setup={self.format_1_config}, pretrained={train_config.pretrained!r}, "
            f"epochs={train_config.epochs}, batch_size={train_config.batch_size}, "
            f"class_weight={train_config.class_weight}, seed={train_config.seed}, "
            f"asked_view={train_config.requested_view})"
        )
        return self.digest == _digest(settings, series, total_steps)


def run_digest(train_config: TrainConfig, series: SeriesSet, total_steps: int) -> str:
    """A digest of a run. The `ModelConfig` is not in it: that is stored whole, and compared."""
    return _digest(settings_digest(train_config), series, total_steps)


def _digest(settings: str, series: SeriesSet, total_steps: int) -> str:
    arrays = {name: part.numpy() for name, part in series.tensors().items()}
    return fingerprint(f"{settings} {series.width} {total_steps}", arrays)


def other_run_error(path: Path) -> ValueError:
    return ValueError(
        f"{path} comes from other data or settings. Remove it to start again, or name another file."
    )


def stored_config(hyper_parameters: Mapping[str, Any]) -> ModelConfig:
    """The config among a Lightning checkpoint's hyperparameters."""
    names = {field.name for field in fields(ModelConfig)}
    return ModelConfig(**{name: value for name, value in hyper_parameters.items() if name in names})


def read_checkpoint(path: Path) -> Checkpoint:
    content = _load(path)
    if not isinstance(content, dict) or "fusiongaf" not in content:
        raise other_run_error(path)
    run = content["fusiongaf"]
    version = run.get("format", 1)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} was written by a newer fusiongaf: its format is version {version}, "
            f"and this one reads up to {FORMAT_VERSION}. Upgrade fusiongaf."
        )
    hyper_parameters = content["hyper_parameters"]
    optimizer_state = content["optimizer_states"][0]
    if version == 1:
        # Format 1 trained in bfloat16 only on a CUDA GPU, where the optimiser was capturable.
        bfloat16 = optimizer_state["param_groups"][0]["capturable"]
        format_1_config = _format_1_text(hyper_parameters)
    else:
        bfloat16 = run["bfloat16"]
        format_1_config = None
    weights = content["state_dict"]
    return Checkpoint(
        config=stored_config(hyper_parameters),
        weights={name.removeprefix("model."): value for name, value in weights.items()},
        optimizer_state=optimizer_state,
        step=content["global_step"],
        digest=run["fingerprint"],
        seed=run["seed"],
        losses=run["losses"],
        scores=run["scores"],
        view_scores=run["view_scores"],
        bfloat16=bfloat16,
        keeps_long_gaps=run.get("keeps_long_gaps", version == 1),
        format_1_config=format_1_config,
    )


def _format_1_text(hyper_parameters: Mapping[str, Any]) -> str:
    """Format 1 hashed the `repr` of its config, whose entries the file holds in order."""
    entries = [
        f"{name}={value!r}" for name, value in hyper_parameters.items() if name != "pretrained"
    ]
    return f"Setup({', '.join(entries)})"


def _load(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            damaged_member = archive.testzip()  # torch.load reads no checksum
        if damaged_member:
            raise zipfile.BadZipFile(f"{damaged_member} fails its checksum")
        return torch.load(path, map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError) as error:
        message = f"{path} is damaged, or is not a checkpoint. Remove it to start again."
        raise ValueError(message) from error
