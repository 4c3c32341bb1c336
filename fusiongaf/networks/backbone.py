"""A timm backbone under the paper's head."""

from pathlib import Path
from typing import Any

import timm
import torch
from torch import nn

_PAPER_WEIGHTS = {"densenet121": "densenet121.tv_in1k", "resnet50": "resnet50.a1_in1k"}


def backbone(name: str, planes: int, classes: int, size: int, pretrained: bool | str) -> nn.Sequential:
    body = _body(_PAPER_WEIGHTS.get(name, name), planes, size, pretrained)
    # Dropped only now: asked for no classifier, timm would take any file at all for the weights, and load none.
    body.reset_classifier(0)
    try:
        with torch.no_grad():
            width = body.eval()(torch.zeros(1, planes, size, size)).shape[1]
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"network {name!r} cannot take images of size={size}: {error}") from error
    head = nn.Linear(width, 1024), nn.ReLU(), nn.BatchNorm1d(1024), nn.Dropout(0.5), nn.Linear(1024, classes)
    return nn.Sequential(body.train(), *head)


def _body(name: str, planes: int, size: int, pretrained: bool | str) -> Any:
    if not timm.is_model(name):
        raise ValueError(
            f"there is no network {name!r}. Choose auto, densenet121, resnet50, cnn-mha, cnn, inception-time, "
            "or a name from timm.list_models()."
        )
    options: dict[str, Any] = {"in_chans": planes}
    if getattr(timm.models.get_pretrained_cfg(name.split(".")[0]), "fixed_input_size", False):
        options["img_size"] = size
    if pretrained is False:
        return timm.create_model(name, **options)
    if pretrained is not True:
        file = Path(pretrained).expanduser()
        options["pretrained_cfg_overlay"] = {"file": str(file), "custom_load": file.suffix == ".npz"}
    try:
        return timm.create_model(name, pretrained=True, **options)
    except Exception as error:  # The hub, the file formats and timm share no narrower type.
        raise OSError(
            f"the pretrained weights of {name} could not be loaded. Give a local file with pretrained='PATH' "
            f"(model.safetensors from huggingface.co/timm/{name}), or train from scratch with pretrained=False. "
            f"The cause: {type(error).__name__}: {str(error)[:300]}"
        ) from error
