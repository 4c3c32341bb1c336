"""The proximity forest (Lucas et al., 2019): a series follows the nearest of one exemplar from each class."""

import math

import numpy as np

from fusiongaf.forest.compiling import Array, kernel
from fusiongaf.forest.elastic import DTW, ERP, LCSS, MSM, TWE, WDTW, elastic
from fusiongaf.forest.growing import PROPOSE, draw, grow, row_of
from fusiongaf.forest.kind import Grower, Kind
from fusiongaf.forest.series import Inputs, Lines
from fusiongaf.forest.trees import LINE, MEASURE

DISTANCE, WINDOW, SETTING, EXEMPLARS = range(1, 5)
"""A test's columns after its line. The window is in thousandths of the length, and the setting is from 0 to 99."""

_CANDIDATES = 5
# The eleven distances: a kind, whether it reads derivatives, and the least and greatest window.
_DISTANCES = np.array(
    [
        (DTW, 0, 0, 0),  # Euclidean
        *((DTW, derived, *window) for derived in (0, 1) for window in ((1000, 1000), (0, 250))),
        *((WDTW, derived, 1000, 1000) for derived in (0, 1)),
        *((kind, 0, 0, 250) for kind in (LCSS, ERP)),
        *((kind, 0, 1000, 1000) for kind in (MSM, TWE)),
    ]
)
# Each kind's parameter, by setting. Channels are scaled to a deviation of about 1.
_FIRST = np.zeros((6, 100))
_FIRST[WDTW], _FIRST[[LCSS, ERP]], _FIRST[MSM] = np.arange(100) / 100, np.linspace(0.2, 1, 100), np.logspace(-2, 2, 100)
_FIRST[TWE] = np.repeat([1e-5, 1e-4, 5e-4, 1e-3, 5e-3, 0.01, 0.05, 0.1, 0.5, 1], 10)


@kernel(MEASURE)
def nearest(line: Array, test: Array, bank: Array, bank_lengths: Array, threshold: float, work: Array) -> float:
    """The number of the nearest exemplar; of several, the first."""
    kind, setting, exemplars = test[DISTANCE], test[SETTING], test[EXEMPLARS:]
    first, second, window = _FIRST[kind, setting], setting % 10 / 90, len(line) * test[WINDOW] // 1000
    best, least = 0, math.inf
    # A pass with no warping is cheap, and gives the pass that counts a bound to prune by.
    for width in (0, window):
        bound, least = least * (1 + 1e-9), math.inf
        for place in range(len(exemplars)):
            if exemplars[place] < 0:
                break
            exemplar = bank[exemplars[place]][: bank_lengths[exemplars[place]]]
            share = len(line) + len(exemplar) if kind == LCSS else 1
            limit = min(bound, least) * share
            distance = elastic(kind, line, exemplar, width, first, second, limit, work) / share
            if distance < least:
                best, least = place, distance
    return best


@kernel(PROPOSE)
def _propose(candidates: Array, entries: Array, labels: Array, lengths: Array, state: Array) -> bool:
    channels = lengths.shape[1] // 2
    for i in range(len(candidates)):
        test, choice = candidates[i], _DISTANCES[draw(state, len(_DISTANCES))]
        test[LINE], test[DISTANCE] = choice[1] * channels + draw(state, channels), choice[0]
        test[WINDOW], test[SETTING] = choice[2] + draw(state, choice[3] - choice[2] + 1), draw(state, 100)
        exemplars, count = test[EXEMPLARS:], 0
        for label in range(len(exemplars)):
            exemplars[label], seen = -1, 0
            for entry in entries:
                if labels[row_of(entry)] == label:
                    seen += 1
                    if draw(state, seen) == 0:
                        exemplars[count] = row_of(entry) * lengths.shape[1] + test[LINE]
            count += seen > 0
    return True


class Proximity(Kind):
    measure = nearest
    sources = slice(EXEMPLARS, None)
    branches = True

    def lines(self, inputs: Inputs) -> Lines:
        """The channels, then their derivatives by Keogh and Pazzani's rule."""
        series, lengths = inputs.appended()
        derivatives = (series[..., 1:-1] - series[..., :-2] + (series[..., 2:] - series[..., :-2]) / 2) / 2
        return Lines.join((series, lengths), (derivatives, np.maximum(lengths - 2, 0)))

    def grower(self, lines: Lines, labels: np.ndarray, n_shapelets: int) -> Grower:
        shape = (_CANDIDATES, EXEMPLARS + labels.max() + 1)
        return lambda weights, random: grow(
            _propose, nearest, np.zeros(shape, np.int32), lines, labels, weights, random, branches=True
        )

    def sound(self, tests: np.ndarray, lengths: np.ndarray, bank_lengths: np.ndarray) -> np.ndarray:
        settings = tests[:, DISTANCE:EXEMPLARS]
        return (settings >= 0) & (settings < [len(_FIRST), 1001, 100])
