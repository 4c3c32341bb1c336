"""Layers of forests, each of which reads the series and the class vectors of the layer before."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from fusiongaf.data import Prepared
from fusiongaf.forest.forest import KINDS, Forest, Growth, in_threads, require
from fusiongaf.forest.series import Inputs, Scaling
from fusiongaf.storage import Arrays, Settings, under

Layer: TypeAlias = list[Forest]

_CHUNK_VALUES = 1 << 16
"""About as many samples as a thread takes through all layers at once, so that they stay in its cache."""
_THREAD_VALUES = 1 << 10
"""The fewest samples that repay starting a thread."""


@dataclass(frozen=True, eq=False)
class Cascade:
    """A lone forest is a cascade of one layer, with one forest in it."""

    scaling: Scaling
    layers: list[Layer]
    append_series: bool = True

    def grow(
        self, series: Prepared, labels: np.ndarray, names: Sequence[str], growth: Growth, seed: int
    ) -> Iterator[np.ndarray]:
        """Add a layer each time that it is asked, and yield its out-of-bag class vectors, (N, forests, classes)."""
        random = np.random.default_rng(seed)
        inputs = self.scaling.apply(series.X, series.lengths)
        while True:
            forests, parts = zip(*(Forest.grow(name, inputs, labels, growth, random) for name in names), strict=True)
            self.layers.append(list(forests))
            vectors = np.stack(parts, axis=1)
            yield vectors
            inputs = self._next(inputs, vectors)

    def vectors(self, series: Prepared, threads: int) -> np.ndarray:
        """The last layer's class vectors, (N, forests, classes)."""

        def through_layers(rows: slice) -> np.ndarray:
            inputs = self.scaling.apply(series.X[rows], series.lengths[rows])
            for layer in self.layers:
                vectors = np.stack([forest.vectors(inputs) for forest in layer], axis=1)
                inputs = self._next(inputs, vectors)
            return vectors

        count, size = len(series.X), series.X.size
        threads = min(threads, count, 1 + size // _THREAD_VALUES)
        chunks = min(count, threads * (1 + size // (threads * _CHUNK_VALUES)))
        parts = [slice(count * chunk // chunks, count * (chunk + 1) // chunks) for chunk in range(chunks)]
        return np.concatenate(list(in_threads(through_layers, parts, threads)))

    def _next(self, inputs: Inputs, vectors: np.ndarray) -> Inputs:
        flat = vectors.reshape(len(vectors), -1).astype(np.float32)
        if self.append_series:
            return replace(inputs, vectors=flat)
        return Inputs(flat[:, None], np.full(len(flat), flat.shape[1]), flat.shape[1])

    def export(self) -> tuple[Settings, Arrays]:
        names = [[forest.name for forest in layer] for layer in self.layers]
        arrays = {
            f"{depth}.{place}.{part}": array
            for depth, layer in enumerate(self.layers)
            for place, forest in enumerate(layer)
            for part, array in forest.arrays().items()
        }
        return {"scaling": vars(self.scaling), "layers": names, "append_series": self.append_series}, arrays

    @classmethod
    def restore(cls, settings: Settings, arrays: Arrays, channels: int, classes: int) -> Self:
        scaling, layers = Scaling(**settings["scaling"]), settings["layers"]
        require(scaling.offsets.shape == scaling.scales.shape == (channels,), "its scaling does not fit its channels")
        require(scaling.span > 0 and layers and all(layers), "it is empty")
        cascade = cls(scaling, [], settings["append_series"])
        example = Inputs(np.zeros((1, channels, scaling.span), np.float32), np.array([scaling.span]), scaling.span)
        for depth, names in enumerate(layers):
            cascade.layers.append([])
            for place, name in enumerate(names):
                require(name in KINDS, f"there is no forest {name!r}")
                own = under(f"{depth}.{place}.", arrays)
                cascade.layers[depth].append(Forest.restore(name, own, example, classes))
            example = cascade._next(example, np.zeros((1, len(names), classes)))
        return cascade
