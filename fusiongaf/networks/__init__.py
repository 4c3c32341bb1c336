"""The networks, by name: images to logits, or for InceptionTime, series to logits."""

import os

from torch import nn

from fusiongaf.networks.convolutional import attention_cnn, small_cnn
from fusiongaf.networks.inception import InceptionTime

FROM_SCRATCH = ("cnn", "cnn-mha", "inception-time")


def build_network(name: str, planes: int, classes: int, size: int, pretrained: bool | str = False) -> nn.Module:
    """One of `FROM_SCRATCH`, or any timm backbone. `pretrained` may be the path of a file of the backbone's weights."""
    if not isinstance(pretrained, bool | str | os.PathLike):
        raise TypeError(f"pretrained must be True, False or the path of a file of weights, got {pretrained!r}.")
    if name not in FROM_SCRATCH:
        from fusiongaf.networks.backbone import backbone  # timm takes seconds to import

        return backbone(name, planes, classes, size, pretrained)
    if not isinstance(pretrained, bool):
        raise ValueError(f"network {name!r} has no pretrained form, so it cannot take the weights in {pretrained}.")
    if name == "inception-time":
        return InceptionTime(planes, classes)
    build, smallest = (small_cnn, 4) if name == "cnn" else (attention_cnn, 8)
    if size < smallest:
        raise ValueError(f"size={size} is too small for network {name!r}, which needs {smallest}.")
    return build(planes, classes, size)
