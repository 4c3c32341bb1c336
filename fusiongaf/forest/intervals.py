"""The diverse representation canonical interval forest, DrCIF (Middlehurst et al., 2021)."""

import math

import numpy as np

from fusiongaf.forest.attributes import ATTRIBUTES, attribute
from fusiongaf.forest.compiling import Array, kernel
from fusiongaf.forest.growing import PROPOSE, grow
from fusiongaf.forest.kind import Grower, Kind
from fusiongaf.forest.series import Inputs, Lines
from fusiongaf.forest.trees import DETAIL, Trees

_ATTRIBUTES_PER_TREE = 10


@kernel(PROPOSE)
def _keep(candidates: Array, entries: Array, labels: Array, lengths: Array, state: Array) -> bool:
    return False


class Intervals(Kind):
    measure = attribute

    def lines(self, inputs: Inputs) -> Lines:
        """The channels, then their first differences, then their periodograms."""
        series, lengths = inputs.appended()
        return Lines.join((series, lengths), (np.diff(series), lengths - 1), periodograms(series, lengths))

    def grower(self, lines: Lines, labels: np.ndarray, n_shapelets: int) -> Grower:
        channels = lines.lengths.shape[1] // 3
        longest = np.maximum(lines.lengths.max(axis=0)[::channels], 1)
        views = np.repeat(range(3), [4 + math.isqrt(int(length) * channels) // 3 for length in longest])
        spans = longest[views]
        least = np.minimum(3, spans)

        def grow_one(weights: np.ndarray, random: np.random.Generator) -> Trees:
            # Half of the intervals are placed by their start and half by their end, so neither end is favoured.
            channel, place, size, side = random.random((4, len(views)))
            starts = (place * (spans - least + 1)).astype(int)
            lengths = least + (size * (np.clip(spans // 2, least, spans - starts) - least + 1)).astype(int)
            starts = np.where(side < 0.5, starts, spans - starts - lengths)
            candidates = np.empty((_ATTRIBUTES_PER_TREE, len(views), self.columns), np.int32)
            candidates[..., :DETAIL] = np.transpose(
                [views * channels + (channel * channels).astype(int), starts, lengths, spans]
            )
            candidates[..., DETAIL] = random.permutation(len(ATTRIBUTES))[:_ATTRIBUTES_PER_TREE, None]
            return grow(_keep, attribute, candidates.reshape(-1, self.columns), lines, labels, weights, random)

        return grow_one

    def sound(self, tests: np.ndarray, lengths: np.ndarray, bank_lengths: np.ndarray) -> np.ndarray:
        line, start, length, span, which = tests.T[:5]
        inside = (start >= 0) & (length > 0) & (start + length <= span) & (span == np.maximum(lengths[line], 1))
        return inside & (which >= 0) & (which < len(ATTRIBUTES))


def periodograms(series: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The magnitudes of each centred channel's spectrum, padded to a power of two, and how many each series has."""
    halves = 2 ** np.ceil(np.log2(np.maximum(lengths, 2))).astype(int) // 2
    spectra = np.zeros((*series.shape[:2], halves.max()), np.float32)
    for half in np.unique(halves):
        rows = halves == half
        part, sizes = series[rows, :, : 2 * half].astype(np.float64), lengths[rows, None, None]
        part -= part.sum(axis=2, keepdims=True) / sizes * (np.arange(part.shape[2]) < sizes)
        spectra[rows, :, :half] = np.abs(np.fft.rfft(part, 2 * half)[..., 1:])
    return spectra, halves
