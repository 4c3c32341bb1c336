"""Which stretches of time a model's shapelets and intervals rely on."""

import numpy as np

from fusiongaf.forest.cascade import Cascade
from fusiongaf.forest.trees import DETAIL


def time_importances(cascade: Cascade) -> dict[str, np.ndarray]:
    """For "shapelets" and "intervals", where the model has them, an array (d, n) that sums to 1, or is all 0.

    Each node spreads its information gain evenly over its interval, or over the stretch that its shapelet was cut
    from. What falls on a periodogram or on class vectors has no place in time, and is left out.
    """
    channels, steps = len(cascade.scaling.offsets), cascade.scaling.span
    changes: dict[str, np.ndarray] = {}
    appended = 0
    for layer in cascade.layers if cascade.append_series else cascade.layers[:1]:
        for forest in layer:
            if name := {"rsf": "shapelets", "drcif": "intervals"}.get(forest.name):
                trees = forest.trees
                timed = (trees.children >= 0) & (trees.tests[:, 0] < 2 * channels)
                line, start, length, span = trees.tests[timed, :DETAIL].T
                stretch = steps / np.maximum(span + line // channels - appended, 1)
                # A difference spans the two samples that it is taken from.
                first, stop = start * stretch, (start + length + line // channels) * stretch
                first, stop = np.floor(first).astype(int), np.ceil(stop).astype(int)
                density = trees.gains[timed] / (stop - first)
                change = changes.setdefault(name, np.zeros((channels, steps + 1)))
                np.add.at(change, (line % channels, first.clip(max=steps)), density)
                np.add.at(change, (line % channels, stop.clip(max=steps)), -density)
        appended = len(layer) * layer[0].trees.mixtures.shape[1]
    sums = {name: change.cumsum(axis=1)[:, :steps].clip(min=0) for name, change in changes.items()}
    return {name: values / (values.sum() or 1) for name, values in sums.items()}
