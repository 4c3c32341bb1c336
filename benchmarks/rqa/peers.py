"""All nine measures from each peer, for one series. A peer that is not installed is left out."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

Peer = Callable[[np.ndarray, int, int, float], dict[str, float]]
"""It takes the series, the dimension, the delay and the threshold, and gives a few measures."""


def accrqa_measures(
    x: np.ndarray, dimension: int, delay: int, threshold: float
) -> dict[str, float]:
    import accrqa

    arguments = (x, delay, dimension, 2, threshold, accrqa.accrqaDistance("euclidean"))
    options = {"comp_platform": accrqa.accrqaCompPlatform("cpu"), "tidy_data": False}
    determinism, _, _, _, rate = accrqa.DET(*arguments, **options).ravel()
    laminarity = accrqa.LAM(*arguments, **options).ravel()[0]
    return {"recurrence_rate": rate, "determinism": determinism, "laminarity": laminarity}


def pyunicorn_measures(
    x: np.ndarray, dimension: int, delay: int, threshold: float
) -> dict[str, float]:
    from pyunicorn.timeseries import RecurrencePlot

    plot = RecurrencePlot(
        x, dim=dimension, tau=delay, threshold=threshold, metric="euclidean", silence_level=2
    )
    return {
        "recurrence_rate": plot.recurrence_rate(),
        "determinism": plot.determinism(),
        "mean_diagonal": plot.average_diaglength(),
        "diagonal_entropy": plot.diag_entropy(),
        "longest_diagonal": plot.max_diaglength(),
        "laminarity": plot.laminarity(),
        "trapping_time": plot.trapping_time(),
        "vertical_entropy": plot.vert_entropy(),
        "longest_vertical": plot.max_vertlength(),
    }


def installed_peers() -> dict[str, Peer]:
    peers = {"AccRQA": accrqa_measures, "pyunicorn": pyunicorn_measures}
    return {name: peer for name, peer in peers.items() if find_spec(name.lower())}
