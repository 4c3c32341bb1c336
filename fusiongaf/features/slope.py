"""A series' slope, smoothed over a number of samples."""

from torch import Tensor
from torch.nn.functional import avg_pool1d

# Over a longer step the series is thinned first, which keeps the cost linear in its length.
_POINTS_IN_A_STEP = 8


def slope(x: Tensor, step: int) -> Tensor:
    """The mean of `step` samples, less that of the `step` samples before them, along (N, d, n)."""
    stride, step = _stride_and_step(x.shape[2], step)
    if stride > 1:
        x = avg_pool1d(x, stride, ceil_mode=True, count_include_pad=False)
    differences = x[..., step:] - x[..., :-step]
    return differences if step == 1 else avg_pool1d(differences, step, stride=1)


def slope_length(length: int, step: int) -> int:
    """The samples in the slope of a series of this length."""
    stride, step = _stride_and_step(length, step)
    return -(-length // stride) - 2 * step + 1


def _stride_and_step(length: int, step: int) -> tuple[int, int]:
    step = max(1, min(step, length // 2))
    stride = max(1, step // _POINTS_IN_A_STEP)
    return stride, step // stride
