"""A timm backbone under the paper's head."""

from pathlib import Path
from typing import Any

import timm
import torch
from torch import nn

from fusiongaf.options.messages import Message, Option

_PAPER_WEIGHTS = {"densenet121": "densenet121.tv_in1k", "resnet50": "resnet50.a1_in1k"}
_HEAD_UNITS = 1024


def backbone_classifier(
    name: str, planes: int, classes: int, size: int, pretrained: bool | str
) -> nn.Sequential:
    if not timm.is_model(name):
        raise ValueError(
            f"there is no network {name!r}. Choose auto, densenet121, resnet50, cnn-mha, cnn, "
            "inception-time, or a name from timm.list_models()."
        )
    options: dict[str, Any] = {"in_chans": planes}
    if _has_fixed_input_size(name):
        options["img_size"] = size
    backbone = create_timm_model(name, pretrained, **options)
    # Removed only now: asked for no classifier, timm would accept any file and load nothing.
    backbone.reset_classifier(0)
    try:
        with torch.no_grad():
            features = backbone.eval()(torch.zeros(1, planes, size, size)).shape[1]
    except (RuntimeError, AssertionError) as error:
        message = Message(
            Option("network", name), " cannot take images of ", Option("size", size), f": {error}"
        )
        raise ValueError(message) from error
    return nn.Sequential(
        backbone.train(),
        nn.Linear(features, _HEAD_UNITS),
        nn.ReLU(),
        nn.BatchNorm1d(_HEAD_UNITS),
        nn.Dropout(0.5),
        nn.Linear(_HEAD_UNITS, classes),
    )


def _has_fixed_input_size(name: str) -> bool:
    architecture = name.partition(".")[0]
    return getattr(timm.models.get_pretrained_cfg(architecture), "fixed_input_size", False)


def create_timm_model(name: str, pretrained: bool | str, **options: Any) -> Any:
    """`timm.create_model`, where `pretrained` may also be the path of a file of weights.

    Raises:
        ValueError: timm has no such model.
        OSError: The weights cannot be loaded.
    """
    name = _PAPER_WEIGHTS.get(name, name)
    if not timm.is_model(name):
        raise ValueError(
            f"there is no network {name!r} in timm. "
            "Choose a name from timm.list_models(), such as resnet18."
        )
    if pretrained is False:
        return timm.create_model(name, **options)
    if pretrained is not True:
        file = Path(pretrained).expanduser()
        overlay = {"file": str(file), "custom_load": file.suffix == ".npz"}
        options["pretrained_cfg_overlay"] = overlay
    try:
        return timm.create_model(name, pretrained=True, **options)
    except Exception as error:  # The hub, the file formats and timm share no narrower type.
        message = Message(
            f"the pretrained weights of {name} could not be loaded. Give a local file with ",
            Option("pretrained", "PATH"),
            f" (model.safetensors from huggingface.co/timm/{name}), or start from random weights "
            "with ",
            Option("pretrained", False),
            f". The cause: {type(error).__name__}: {str(error)[:300]}",
            kind="missing-weights",
        )
        raise OSError(message) from error
