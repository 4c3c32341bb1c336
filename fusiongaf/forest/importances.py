"""Which time steps a model's shapelets and intervals rely on."""

import numpy as np

from fusiongaf.forest.cascade import Cascade
from fusiongaf.forest.intervals import PERIODOGRAM
from fusiongaf.forest.trees import LENGTH, SIGNAL, SOURCE_LENGTH, START, Trees

_KIND_OF_FOREST = {"rsf": "shapelets", "drcif": "intervals"}


def time_importances(cascade: Cascade) -> dict[str, np.ndarray]:
    """An array (d, n) for "shapelets" and one for "intervals", where the model has them.

    Each node spreads its information gain evenly over its interval, or over the time steps that
    its shapelet was cut from. Gain that falls on a periodogram or on class vectors has no place
    in time, and is left out. Each array sums to 1, or is all 0.
    """
    n_channels = len(cascade.scaler.offsets)
    n_steps = cascade.scaler.train_length
    # Without `append_series`, only the first layer reads the series.
    layers = cascade.layers if cascade.append_series else cascade.layers[:1]

    increments: dict[str, np.ndarray] = {}
    n_appended = 0
    for layer in layers:
        for forest in layer:
            if forest.name in _KIND_OF_FOREST:
                kind = _KIND_OF_FOREST[forest.name]
                increments.setdefault(kind, np.zeros((n_channels, n_steps + 1)))
                _add_gains(increments[kind], forest.trees, n_appended)
        n_appended = len(layer) * layer[0].trees.n_classes

    importances = {}
    for kind, values in increments.items():
        gains = values.cumsum(axis=1)[:, :n_steps].clip(min=0)
        importances[kind] = gains / (gains.sum() or 1)
    return importances


def _add_gains(increments: np.ndarray, trees: Trees, n_appended: int) -> None:
    """Add the nodes' gains to `increments` (d, n + 1), whose cumulative sum is the gain by time.

    The trees read series to which `n_appended` values of class vectors were appended.
    """
    n_channels = increments.shape[0]
    n_steps = increments.shape[1] - 1
    is_in_time = (trees.children >= 0) & (trees.features[:, SIGNAL] < PERIODOGRAM * n_channels)
    features = trees.features[is_in_time]
    # A first difference is one sample shorter, and each of its values spans two samples.
    is_difference, channels = np.divmod(features[:, SIGNAL], n_channels)

    series_lengths = features[:, SOURCE_LENGTH] + is_difference - n_appended
    scale = n_steps / np.maximum(series_lengths, 1)
    starts = np.floor(features[:, START] * scale).astype(int)
    stops = np.ceil((features[:, START] + features[:, LENGTH] + is_difference) * scale).astype(int)
    gain_per_step = trees.gains[is_in_time] / (stops - starts)
    np.add.at(increments, (channels, starts.clip(max=n_steps)), gain_per_step)
    np.add.at(increments, (channels, stops.clip(max=n_steps)), -gain_per_step)
