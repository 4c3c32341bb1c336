"""Arrays of shape (N, n, d), which have time before their channels."""

import numpy as np


def is_one_channel_last(X: np.ndarray) -> bool:
    """Whether series come as (N, n, 1). A series of one step would be of no use."""
    return X.ndim == 3 and X.shape[2] == 1 and X.shape[1] > 1


def may_be_time_first(X: np.ndarray) -> bool:
    """Whether (N, d, n) would mean many channels that are each a few steps long."""
    if X.ndim != 3:
        return False
    channels, steps = X.shape[1:]
    return channels > max(steps, 4) and (steps <= 16 or channels >= 2 * steps)


def describe_doubt(X: np.ndarray) -> str:
    """The opening of a message about an array that may be time-first."""
    return (
        f"series of shape {X.shape} would be {X.shape[1]} channels of only {X.shape[2]} steps, "
        "since the axes are (series, channels, time)."
    )
