"""Fields as 8-bit pictures, by one fixed mapping for each field, so that any two can be compared."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

# The values that are black and white. Recurrences are black: a distance of 0, or a thresholded 1.
_SCALES = {"gasf": (-1, 1), "gadf": (-1, 1), "mtf": (0, 1), "rp": (0, 1)}


def to_pictures(images: Tensor, fields: Sequence[str], thresholded: bool) -> np.ndarray:
    """`fuse`'s (B, d * F, s, s) as uint8 (B, d, s, s, F), top row first: time runs right and up."""
    scales = [(1, 0) if name == "rp" and thresholded else _SCALES[name] for name in fields]
    black, white = images.new_tensor(scales).T
    pixels = images.unflatten(1, (-1, len(fields))).flip(-2).movedim(2, -1)
    return (
        ((pixels - black) * (255 / (white - black))).round_().clamp_(0, 255).to(torch.uint8).contiguous().cpu().numpy()
    )
