"""Layers of forests. Each layer reads the series and the class vectors of the layer before."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from fusiongaf.data import Prepared
from fusiongaf.forest.forest import Forest, ForestConfig, thread_map
from fusiongaf.forest.inputs import ChannelScaler, LayerInput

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
        series: Prepared,
        labels: np.ndarray,
        *,
        forest_names: Sequence[str],
        config: ForestConfig,
        seed: int,
    ) -> Iterator[np.ndarray]:
        """Add a layer at each step, for as long as the caller iterates.

        Each step yields the new layer's out-of-bag class vectors, (N, forests, classes).
        """
        rng = np.random.default_rng(seed)
        inputs = self.scaler.transform(series.X, series.lengths)
        while True:
            fitted = [Forest.fit(name, inputs, labels, config, rng) for name in forest_names]
            self.layers.append([forest for forest, _ in fitted])
            class_vectors = np.stack([out_of_bag for _, out_of_bag in fitted], axis=1)
            yield class_vectors
            inputs = self.next_input(inputs, class_vectors)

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
        return np.concatenate(list(thread_map(run_layers, batches, n_threads)))

    def next_input(self, inputs: LayerInput, class_vectors: np.ndarray) -> LayerInput:
        """The next layer's input, from one layer's input and its class vectors."""
        flat = class_vectors.reshape(len(class_vectors), -1).astype(np.float32)
        if self.append_series:
            return replace(inputs, class_vectors=flat)
        n_series, length = flat.shape
        return LayerInput(flat[:, None], lengths=np.full(n_series, length), train_length=length)
