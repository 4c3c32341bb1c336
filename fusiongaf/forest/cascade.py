"""Layers of forests. Each layer reads the series and the class vectors of the layer before."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from fusiongaf.data import Prepared, Split, prepare
from fusiongaf.data.dataset import chunk_slices
from fusiongaf.forest.forest import Forest, ForestConfig
from fusiongaf.forest.inputs import ChannelScaler, LayerInput
from fusiongaf.forest.workers import Workers

Layer: TypeAlias = list[Forest]

_VALUES_PER_BATCH = 1 << 16
"""About how many values a thread takes through all layers at once. They should fit its cache."""
_MIN_VALUES_PER_THREAD = 1 << 10
"""The fewest values for which it pays to start a thread."""


@dataclass(frozen=True, eq=False)
class Cascade:
    """The fitted state of every forest classifier. A single forest is one layer of one forest."""

    scaler: ChannelScaler
    layers: list[Layer]
    append_series: bool = True

    def fit_layers(
        self,
        split: Split,
        labels: np.ndarray,
        *,
        forest_names: Sequence[str],
        config: ForestConfig,
        seed: int,
    ) -> Iterator[np.ndarray]:
        """Add a layer at each step, for as long as the caller iterates.

        Each step yields the new layer's out-of-bag class vectors, (N, forests, classes). If the
        folds starve a class, their trees only give those vectors, and the trees that are kept
        draw from all series.
        """
        rng = np.random.default_rng(seed)
        inputs = self._training_input(split, config.workers)

        def fit_layer(config: ForestConfig) -> tuple[Layer, np.ndarray]:
            fitted = [Forest.fit(name, inputs, labels, config, rng) for name in forest_names]
            class_vectors = np.stack([out_of_bag for _, out_of_bag in fitted], axis=1)
            return [forest for forest, _ in fitted], class_vectors

        without_folds = replace(config, sampler=replace(config.sampler, folds=[]))
        while True:
            if config.sampler.starves_a_class:
                layer, _ = fit_layer(without_folds)
                _, class_vectors = fit_layer(config)
            else:
                layer, class_vectors = fit_layer(config)
            self.layers.append(layer)
            yield class_vectors
            inputs = self.next_input(inputs, class_vectors)

    def _training_input(self, split: Split, workers: Workers) -> LayerInput:
        """The first layer's input. Windows are built and scaled a chunk at a time."""
        n_series, n_channels, _ = split.shape
        train_length = self.scaler.train_length
        values = np.zeros((n_series, n_channels, train_length), np.float32)
        lengths = np.empty(n_series, np.int64)

        def fill(rows: slice) -> None:
            series = prepare(split[rows])
            scaled = self.scaler.transform(series.X, series.lengths).series
            values[rows, :, : scaled.shape[2]] = scaled
            lengths[rows] = series.lengths

        workers.map(fill, chunk_slices(split.shape))
        return LayerInput(values, lengths, train_length)

    def class_vectors(self, series: Prepared, n_threads: int) -> np.ndarray:
        """The last layer's class vectors, (N, forests, classes)."""

        def run_layers(rows: slice) -> np.ndarray:
            inputs = self.scaler.transform(series.X[rows], series.lengths[rows])
            for layer in self.layers:
                vectors = np.stack([forest.predict_proba(inputs) for forest in layer], axis=1)
                inputs = self.next_input(inputs, vectors)
            return vectors

        n_series = len(series.X)
        n_values = series.X.size
        n_threads = min(n_threads, n_series, 1 + n_values // _MIN_VALUES_PER_THREAD)
        batches_per_thread = 1 + n_values // (n_threads * _VALUES_PER_BATCH)
        n_batches = min(n_series, n_threads * batches_per_thread)
        edges = [n_series * batch // n_batches for batch in range(n_batches + 1)]
        batches = [slice(start, stop) for start, stop in pairwise(edges)]
        if n_threads == 1:
            return np.concatenate([run_layers(rows) for rows in batches])
        # joblib would poll for results every 10 ms, which is longer than most predictions take.
        with ThreadPoolExecutor(n_threads) as pool:
            return np.concatenate(list(pool.map(run_layers, batches)))

    def next_input(self, inputs: LayerInput, class_vectors: np.ndarray) -> LayerInput:
        """The next layer's input, from one layer's input and its class vectors."""
        flat = class_vectors.reshape(len(class_vectors), -1).astype(np.float32)
        if self.append_series:
            return replace(inputs, class_vectors=flat)
        n_series, length = flat.shape
        return LayerInput(flat[:, None], lengths=np.full(n_series, length), train_length=length)
