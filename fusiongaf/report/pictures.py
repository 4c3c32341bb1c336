"""Fields as 8-bit pictures. Each field has one fixed mapping, so any two can be compared."""

import numpy as np
import torch
from torch import Tensor

from fusiongaf.options.fields import FIELDS
from fusiongaf.options.imaging import ImagingConfig
from fusiongaf.options.messages import Message, Option


def is_rgb(config: ImagingConfig) -> bool:
    """Whether the fields make one colour picture. Three do; any other number are grey, one each."""
    return len(config.fields) == 3


def black_and_white(config: ImagingConfig) -> list[tuple[float, float]]:
    """For each field, the values that become 0 and 255."""
    thresholded = config.threshold is not None
    fields = [FIELDS[name] for name in config.fields]
    if any(field.recurrence for field in fields) and not (thresholded or config.normalize):
        raise ValueError(
            Message(
                "raw distances have no fixed scale to draw them on. Leave out ",
                Option("normalize", False),
                ", or pass ",
                Option("threshold"),
                ".",
            )
        )
    return [field.black_and_white(thresholded) for field in fields]


def to_pictures(images: Tensor, config: ImagingConfig) -> np.ndarray:
    """`fuse`'s (B, d * F, s, s) as uint8 (B, d, s, s, F).

    The top row comes first, as in a picture file, so time runs right and up.
    """
    black, white = images.new_tensor(black_and_white(config)).T
    by_channel = images.unflatten(1, (-1, len(config.fields)))
    pixels = by_channel.flip(-2).movedim(2, -1)
    levels = (pixels - black) * (255 / (white - black))
    return levels.round_().clamp_(0, 255).to(torch.uint8).contiguous().cpu().numpy()
