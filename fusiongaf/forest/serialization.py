"""A cascade as the settings and arrays of a model file, and back.

Compiled code checks no bounds, so every index in a file is checked here before it is used.
"""

from typing import NamedTuple

import numpy as np

from fusiongaf.forest.cascade import Cascade
from fusiongaf.forest.forest import SPLITTERS, Forest
from fusiongaf.forest.inputs import ChannelScaler, LayerInput
from fusiongaf.forest.trees import SIGNAL, Trees
from fusiongaf.storage import Arrays, Settings, strip_prefix


class _StoredArray(NamedTuple):
    key: str
    dtype: type
    ndim: int


# For each attribute of `Trees` and of `Forest`, its name and type in a model file.
_TREE_ARRAYS = {
    "roots": _StoredArray("roots", np.int32, 1),
    "children": _StoredArray("children", np.int32, 1),
    "features": _StoredArray("tests", np.int32, 2),
    "thresholds": _StoredArray("thresholds", np.float64, 1),
    "gains": _StoredArray("gains", np.float32, 1),
    "mixed_leaves": _StoredArray("mixtures", np.float64, 2),
}
_FOREST_ARRAYS = {
    "references": _StoredArray("bank", np.float32, 2),
    "reference_lengths": _StoredArray("bank_lengths", np.int32, 1),
}


def export_cascade(cascade: Cascade) -> tuple[Settings, Arrays]:
    """The cascade's settings, and its arrays under the keys `LAYER.FOREST.ARRAY`."""
    arrays = {}
    for depth, layer in enumerate(cascade.layers):
        for position, forest in enumerate(layer):
            prefix = f"{depth}.{position}."
            for attribute, stored in _TREE_ARRAYS.items():
                arrays[prefix + stored.key] = getattr(forest.trees, attribute)
            for attribute, stored in _FOREST_ARRAYS.items():
                arrays[prefix + stored.key] = getattr(forest, attribute)

    scaler = cascade.scaler
    settings = {
        "scaling": {
            "offsets": scaler.offsets,
            "scales": scaler.scales,
            "span": scaler.train_length,
        },
        "layers": [[forest.name for forest in layer] for layer in cascade.layers],
        "append_series": cascade.append_series,
    }
    return settings, arrays


def restore_cascade(
    settings: Settings, arrays: Arrays, *, n_channels: int, n_classes: int
) -> Cascade:
    """Undo `export_cascade`, or raise a ValueError that says what is damaged."""
    scaling = settings["scaling"]
    length = scaling["span"]
    scaler = ChannelScaler(scaling["offsets"], scaling["scales"], train_length=length)
    names_by_layer = settings["layers"]
    _require(
        scaler.offsets.shape == scaler.scales.shape == (n_channels,),
        "its scaling does not fit its channels",
    )
    _require(length > 0 and names_by_layer and all(names_by_layer), "it is empty")

    cascade = Cascade(scaler, layers=[], append_series=settings["append_series"])
    # One blank series passes through the layers, to show which signals each forest will read.
    example = LayerInput(
        series=np.zeros((1, n_channels, length), np.float32),
        lengths=np.array([length]),
        train_length=length,
    )
    for depth, names in enumerate(names_by_layer):
        layer = []
        for position, name in enumerate(names):
            _require(name in SPLITTERS, f"there is no forest {name!r}")
            own_arrays = strip_prefix(f"{depth}.{position}.", arrays)
            trees = Trees(**_read_arrays(own_arrays, _TREE_ARRAYS))
            forest = Forest(name, trees, **_read_arrays(own_arrays, _FOREST_ARRAYS))
            _check_sizes(forest, n_classes)
            _check_nodes(forest)
            _check_features(forest, example)
            layer.append(forest)
        cascade.layers.append(layer)
        example = cascade.next_input(example, np.zeros((1, len(layer), n_classes)))
    return cascade


def _read_arrays(arrays: Arrays, layout: dict[str, _StoredArray]) -> Arrays:
    """The arrays of `layout`, by attribute."""
    found = {}
    for attribute, (key, dtype, ndim) in layout.items():
        is_valid = key in arrays and arrays[key].dtype == dtype and arrays[key].ndim == ndim
        _require(is_valid, f"{key} has the wrong type")
        found[attribute] = arrays[key]
    return found


def _check_sizes(forest: Forest, n_classes: int) -> None:
    trees = forest.trees
    _require(
        len(trees.children) == len(trees.features) == len(trees.thresholds) == len(trees.gains)
        and trees.features.shape[1] >= forest.splitter.n_columns
        and trees.n_classes == n_classes
        and len(forest.references) == len(forest.reference_lengths)
        and len(trees.roots) > 0,
        "its arrays differ in size",
    )


def _check_nodes(forest: Forest) -> None:
    trees = forest.trees
    n_nodes = len(trees.children)
    internal = np.flatnonzero(trees.children >= 0)
    thresholds = trees.thresholds[internal]
    if forest.splitter.multiway:
        exemplars = trees.features[internal, forest.splitter.reference_columns]
        n_children = (exemplars >= 0).sum(axis=1)
        valid_thresholds = thresholds == np.inf
    else:
        n_children = 2
        valid_thresholds = np.isfinite(thresholds)

    _require(_in_range(trees.roots, 0, n_nodes), "a root is out of range")
    # Children must come after their parent, so that no path can loop.
    _require(
        _in_range(trees.children[internal], internal + 1, n_nodes - n_children + 1),
        "a child is out of range",
    )
    n_leaf_codes = trees.n_classes + len(trees.mixed_leaves)
    _require(_in_range(trees.children, -n_leaf_codes, n_nodes), "a leaf is out of range")
    _require(valid_thresholds.all(), "a threshold is invalid")
    valid_shares = (trees.mixed_leaves >= 0) & (trees.mixed_leaves <= 1)
    _require(valid_shares.all(), "a leaf's shares are invalid")


def _check_features(forest: Forest, example: LayerInput) -> None:
    splitter = forest.splitter
    # In int64, a start plus a length cannot overflow.
    features = forest.trees.features[forest.trees.children >= 0].astype(np.int64)
    reference_indices = features[:, splitter.reference_columns]
    n_references, width = forest.references.shape
    signal_lengths = splitter.signals(example).lengths[0]
    # The splitter's own check comes last, because it uses the indices that the others check.
    _require(
        _in_range(features[:, SIGNAL], 0, len(signal_lengths))
        and _in_range(forest.reference_lengths, 0, width + 1)
        and _in_range(reference_indices, -1, n_references)
        and _in_range(reference_indices[:, :1], 0, n_references)
        and splitter.in_bounds(features, signal_lengths, forest.reference_lengths).all(),
        "a node's feature is out of range",
    )


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(f"the model's forest is damaged: {problem}.")


def _in_range(values: np.ndarray, start: np.ndarray | int, stop: np.ndarray | int) -> bool:
    return bool(((values >= start) & (values < stop)).all())
