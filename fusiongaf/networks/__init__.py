"""The networks, by name. They map images to logits; InceptionTime maps series to logits."""

import os

from torch import nn

from fusiongaf.networks.convolutional import attention_cnn, small_cnn
from fusiongaf.networks.inception import InceptionTime
from fusiongaf.options.checks import OptionTypeError, must_be
from fusiongaf.options.messages import Message, Option

FROM_SCRATCH = ("cnn", "cnn-mha", "inception-time")


def build_network(
    name: str, planes: int, classes: int, size: int, pretrained: bool | str = False
) -> nn.Module:
    """One of `FROM_SCRATCH`, or any timm backbone.

    `planes` is the number of input channels. `pretrained` may be the path of a backbone's weights.
    """
    if not isinstance(pretrained, bool | str | os.PathLike):
        expected = "True, False or the path of a file of weights"
        raise OptionTypeError(must_be("pretrained", expected, pretrained))
    if name not in FROM_SCRATCH:
        from fusiongaf.networks.backbone import backbone_classifier  # timm is slow to import

        return backbone_classifier(name, planes, classes, size, pretrained)
    if not isinstance(pretrained, bool):
        problem = f" has no pretrained form, so it cannot take the weights in {pretrained}."
        raise ValueError(Message(Option("network", name), problem))
    if name == "inception-time":
        return InceptionTime(planes, classes)
    if name == "cnn":
        _check_size(name, size, minimum=4)
        return small_cnn(planes, classes, size)
    _check_size(name, size, minimum=8)
    return attention_cnn(planes, classes)


def _check_size(name: str, size: int, minimum: int) -> None:
    if size < minimum:
        message = Message(
            Option("size", size),
            " is too small for ",
            Option("network", name),
            f", which needs {minimum}.",
        )
        raise ValueError(message)
