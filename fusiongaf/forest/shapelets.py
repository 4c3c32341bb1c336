"""The random shapelet forest (Karlsson, Papapetrou and Boström, 2016)."""

import math

import numpy as np

from fusiongaf.forest.compiling import Array, kernel
from fusiongaf.forest.growing import PROPOSE, draw, grow, row_of
from fusiongaf.forest.kind import Grower, Kind
from fusiongaf.forest.series import MARGIN, Inputs, Lines
from fusiongaf.forest.sliding import least_squares
from fusiongaf.forest.trees import DETAIL, LENGTH, LINE, MEASURE, SPAN, START


@kernel(MEASURE)
def distance(line: Array, test: Array, bank: Array, bank_lengths: Array, threshold: float, work: Array) -> float:
    """The least Euclidean distance from a shapelet to any stretch of a line. A shorter line meets only its start."""
    length = min(test[LENGTH], len(line))
    shapelet, scale = bank[test[DETAIL]][test[START] : test[START] + length], test[LENGTH] / length
    blocks = (len(line) - length) // MARGIN + 1
    # The place that the shapelet was cut from tends to match best, and then other offsets are soon abandoned.
    block = min(test[START] // MARGIN, blocks - 1)
    enough = threshold * threshold / scale
    least = np.float32(1.001 * enough + 1e-30)
    for _ in range(blocks):
        least = min(least, least_squares(line[block * MARGIN :], shapelet, least))  # type: ignore[call-arg]
        if least < 0.999 * enough < math.inf:
            break
        block = block + 1 if block + 1 < blocks else 0
    return math.sqrt(least * scale)


@kernel(PROPOSE)
def _propose(candidates: Array, entries: Array, labels: Array, lengths: Array, state: Array) -> bool:
    for i in range(len(candidates)):
        test, row = candidates[i], row_of(entries[draw(state, len(entries))])
        test[LINE] = draw(state, lengths.shape[1])
        test[SPAN], test[DETAIL] = lengths[row, test[LINE]], row * lengths.shape[1] + test[LINE]
        test[LENGTH] = 2 + draw(state, test[SPAN] - 2) if test[SPAN] > 2 else test[SPAN]
        test[START] = draw(state, test[SPAN] - test[LENGTH] + 1)
    return True


class Shapelets(Kind):
    measure = distance
    sources = slice(DETAIL, DETAIL + 1)

    def lines(self, inputs: Inputs) -> Lines:
        return Lines.join(inputs.appended())

    def grower(self, lines: Lines, labels: np.ndarray, n_shapelets: int) -> Grower:
        return lambda weights, random: grow(
            _propose, distance, np.zeros((n_shapelets, self.columns), np.int32), lines, labels, weights, random
        )

    def sound(self, tests: np.ndarray, lengths: np.ndarray, bank_lengths: np.ndarray) -> np.ndarray:
        _, start, length, span, source = tests.T[:5]
        return (start >= 0) & (length > 0) & (start + length <= span) & (span == bank_lengths[source])
