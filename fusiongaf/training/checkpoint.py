"""An unfinished `fit` on disk, laid out as a Lightning checkpoint of a `FusionModule`."""

import pickle
import zipfile
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from fusiongaf.storage import replacing
from fusiongaf.training.model import SeriesNetwork


def write_checkpoint(path: Path, model: SeriesNetwork, optimizer: torch.optim.Optimizer, step: int, run: Any) -> None:
    checkpoint = {
        "pytorch-lightning_version": metadata.version("pytorch-lightning"),
        "hyper_parameters": asdict(model.setup) | {"pretrained": False},
        "state_dict": model.state_dict(prefix="model."),
        "optimizer_states": [optimizer.state_dict()],
        "global_step": step,
        "fusiongaf": run,
    }
    with replacing(path) as partial:
        torch.save(checkpoint, partial)


def read_checkpoint(path: Path, fingerprint: str | None = None) -> dict[str, Any]:
    """Given a `fingerprint`, it refuses the checkpoint of any other run."""
    try:
        with zipfile.ZipFile(path) as archive:
            if member := archive.testzip():  # torch.load reads no checksum
                raise zipfile.BadZipFile(f"{member} fails its checksum")
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged, or is not a checkpoint. Remove it to start again.") from error
    run = checkpoint.get("fusiongaf") if isinstance(checkpoint, dict) else None
    if run is None or fingerprint not in (None, run["fingerprint"]):
        raise ValueError(f"{path} comes from other data or settings. Remove it to start again, or name another file.")
    return checkpoint


def restore(checkpoint: dict[str, Any], model: SeriesNetwork, optimizer: torch.optim.Optimizer) -> None:
    model.load_state_dict({name.removeprefix("model."): value for name, value in checkpoint["state_dict"].items()})
    # The optimiser keeps its own options, which depend on the device.
    optimizer.load_state_dict(optimizer.state_dict() | {"state": checkpoint["optimizer_states"][0]["state"]})
