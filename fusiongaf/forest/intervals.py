"""The diverse representation canonical interval forest, DrCIF (Middlehurst et al., 2021)."""

import math

import numpy as np

from fusiongaf.forest.attributes import (
    ATTRIBUTE,
    MIN_INTERVAL_LENGTH,
    Attribute,
    interval_attribute,
)
from fusiongaf.forest.builder import CANDIDATE_SAMPLER, build_tree
from fusiongaf.forest.compiling import Array, kernel
from fusiongaf.forest.inputs import LayerInput, Signals
from fusiongaf.forest.splitter import Splitter, TreeBuilder, lies_inside
from fusiongaf.forest.trees import LENGTH, SIGNAL, SOURCE_LENGTH, START, Trees

PERIODOGRAM = 2
"""The last representation. The series itself is 0, and its first difference is 1."""

_N_REPRESENTATIONS = 3
_ATTRIBUTES_PER_TREE = 10


@kernel(CANDIDATE_SAMPLER)
def keep_candidates(
    candidates: Array, node_keys: Array, labels: Array, signal_lengths: Array, rng_state: Array
) -> bool:
    """Draw nothing at a node: a DrCIF tree draws its intervals and attributes once."""
    return False


class IntervalSplitter(Splitter):
    """Splits on an attribute of an interval of the series, its difference or its periodogram."""

    compute_feature = interval_attribute
    n_columns = ATTRIBUTE + 1

    def signals(self, inputs: LayerInput) -> Signals:
        """The channels, then their first differences, then their periodograms."""
        series, lengths = inputs.with_class_vectors()
        return Signals.concatenate(
            (series, lengths), (np.diff(series), lengths - 1), periodograms(series, lengths)
        )

    def tree_builder(self, signals: Signals, labels: np.ndarray, n_shapelets: int) -> TreeBuilder:
        n_channels = signals.lengths.shape[1] // _N_REPRESENTATIONS
        longest = np.maximum(signals.lengths.max(axis=0)[::n_channels], 1)
        n_intervals = [4 + math.isqrt(int(length) * n_channels) // 3 for length in longest]
        representations = np.repeat(range(_N_REPRESENTATIONS), n_intervals)
        source_lengths = longest[representations]

        def build(weights: np.ndarray, rng: np.random.Generator, cancelled: Array) -> Trees:
            channels, starts, lengths = _draw_intervals(source_lengths, n_channels, rng)
            attributes = rng.permutation(len(Attribute))[:_ATTRIBUTES_PER_TREE]

            # Every attribute of every interval is a candidate.
            candidates = np.empty((len(attributes), len(starts), self.n_columns), np.int32)
            candidates[..., SIGNAL] = representations * n_channels + channels
            candidates[..., START] = starts
            candidates[..., LENGTH] = lengths
            candidates[..., SOURCE_LENGTH] = source_lengths
            candidates[..., ATTRIBUTE] = attributes[:, None]
            return build_tree(
                draw_candidates=keep_candidates,
                compute_feature=interval_attribute,
                candidates=candidates.reshape(-1, self.n_columns),
                signals=signals,
                labels=labels,
                weights=weights,
                rng=rng,
                cancelled=cancelled,
            )

        return build

    def in_bounds(
        self, features: np.ndarray, signal_lengths: np.ndarray, reference_lengths: np.ndarray
    ) -> np.ndarray:
        expected_lengths = np.maximum(signal_lengths[features[:, SIGNAL]], 1)
        attributes = features[:, ATTRIBUTE]
        is_attribute = (attributes >= 0) & (attributes < len(Attribute))
        return is_attribute & lies_inside(features, expected_lengths)


def _draw_intervals(
    source_lengths: np.ndarray, n_channels: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A random channel, start and length for each of `source_lengths`.

    An interval has from 3 samples to half of the source length.
    """
    channel_draws, start_draws, length_draws, end_draws = rng.random((4, len(source_lengths)))
    channels = (channel_draws * n_channels).astype(int)
    min_lengths = np.minimum(MIN_INTERVAL_LENGTH, source_lengths)
    starts = (start_draws * (source_lengths - min_lengths + 1)).astype(int)
    max_lengths = np.clip(source_lengths // 2, min_lengths, source_lengths - starts)
    lengths = min_lengths + (length_draws * (max_lengths - min_lengths + 1)).astype(int)
    # Half of the intervals are mirrored, so that neither end of the series is favoured.
    starts = np.where(end_draws < 0.5, starts, source_lengths - starts - lengths)
    return channels, starts, lengths


def periodograms(series: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The magnitude spectrum of each centred channel, and each series' number of frequencies.

    Each series is padded to a power of two, and the zero frequency is left out.
    """
    padded_lengths = 2 ** np.ceil(np.log2(np.maximum(lengths, 2))).astype(int)
    n_frequencies = padded_lengths // 2
    spectra = np.zeros((*series.shape[:2], n_frequencies.max()), np.float32)
    for padded_length in np.unique(padded_lengths):
        rows = padded_lengths == padded_length
        values = series[rows, :, :padded_length].astype(np.float64)
        true_lengths = lengths[rows, None, None]
        means = values.sum(axis=2, keepdims=True) / true_lengths
        values -= means * (np.arange(values.shape[2]) < true_lengths)
        spectrum = np.fft.rfft(values, padded_length)
        spectra[rows, :, : padded_length // 2] = np.abs(spectrum[..., 1:])
    return spectra, n_frequencies
