"""Figures of a fitted cascade: accuracy by layer, its class vectors, and the stretches of time that it relies on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.manifold import TSNE

from fusiongaf.data import Split, encode_labels, prepare

if TYPE_CHECKING:
    from fusiongaf.estimators.cascade import CascadeForestClassifier
    from fusiongaf.estimators.forests import ForestClassifier

_MOST_POINTS = 2000
_MOST_LABELS = 40


def plot_layers(model: CascadeForestClassifier) -> Figure:
    """The out-of-bag accuracy of each layer that was grown, and of each forest in it."""
    layers = np.arange(1, len(model.layer_scores_) + 1)
    figure, axes = pyplot.subplots(figsize=(6, 3.6), layout="constrained")
    axes.plot(layers, model.layer_scores_, "o-", color="black", label="layer", zorder=3)
    for forest, scores in zip(model.cascade_.layers[0], model.forest_scores_.T, strict=True):
        axes.plot(layers, scores, ".-", alpha=0.7, label=forest.name)
    axes.axvline(model.n_layers_, color="grey", linestyle=":", label="last kept")
    axes.set(xlabel="layer", ylabel="out-of-bag accuracy", xlim=(0.5, len(layers) + 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside right upper")
    return figure


def plot_embedding(model: CascadeForestClassifier, X: Any, y: Any = None, *, random_state: int = 0) -> Figure:
    """t-SNE of the series beside t-SNE of their class vectors. Of more than 2000 series, it takes a sample."""
    classes, codes, vectors = _class_vectors(model, X, y)
    if len(codes) < 2:
        raise ValueError("t-SNE needs at least two series.")
    rows = np.random.default_rng(random_state).permutation(len(codes))[:_MOST_POINTS]
    series = prepare(X[rows]).X if isinstance(X, Split) else prepare(X).X[rows]
    series = np.nan_to_num(series - np.nanmedian(series, axis=(0, 2), keepdims=True)).reshape(len(rows), -1)
    few = len(classes) <= 10
    colours = colormaps["tab10"](range(10)) if few else colormaps["turbo"](np.linspace(0, 1, len(classes)))
    figure, panels = pyplot.subplots(1, 2, figsize=(9, 4), layout="constrained")
    for axes, title, points in zip(panels, ("series", "class vectors"), (series, vectors[rows]), strict=True):
        embedding = TSNE(perplexity=min(30, len(rows) / 3), init="random", random_state=random_state)
        places = embedding.fit_transform(np.asarray(points))
        dots = [axes.scatter(*places[codes[rows] == code].T, s=12, color=colours[code]) for code in range(len(classes))]
        axes.set(title=title, xticks=[], yticks=[])
    if len(classes) <= _MOST_LABELS:
        legend = figure.legend(dots, map(str, classes), loc="outside right upper", ncols=1 + len(classes) // 16)
        pyplot.setp(legend.get_texts(), parse_math=False)
    return figure


def plot_heat_map(model: CascadeForestClassifier, X: Any, y: Any = None) -> Figure:
    """The class vectors: a column for each series, grouped by class, and a band of rows for each forest."""
    classes, codes, vectors = _class_vectors(model, X, y)
    names, sizes = [forest.name for forest in model.cascade_.layers[-1]], np.bincount(codes)
    figure, axes = pyplot.subplots(figsize=(8, 4), layout="constrained")
    columns = vectors[codes.argsort(kind="stable")].T
    extent = (0, len(codes), len(names), 0)
    image = axes.imshow(columns, aspect="auto", vmin=0, vmax=1, extent=extent, interpolation="nearest")
    axes.hlines(range(1, len(names)), 0, len(codes), color="white", linewidth=1)
    shown = slice(None, None, 1 + len(classes) // _MOST_LABELS)
    axes.set_xticks((sizes.cumsum() - sizes / 2)[shown], map(str, classes[shown]), parse_math=False, rotation=90)
    axes.set_yticks(np.arange(len(names)) + 0.5, names)
    axes.set_xlabel("series, by class")
    figure.colorbar(image, label="probability")
    return figure


def plot_importances(model: ForestClassifier) -> Figure:
    """`time_importances_`: a panel each for shapelets and intervals, with a row for each channel."""
    importances = model.time_importances_
    if not importances:
        raise ValueError("the model has no shapelet or interval forest.")
    channels = model.channels_
    inches = (8, len(importances) * (1.6 + 0.15 * min(len(channels), _MOST_LABELS)))
    figure, panels = pyplot.subplots(len(importances), figsize=inches, sharex=True, squeeze=False, layout="constrained")
    for axes, (name, values) in zip(panels[:, 0], importances.items(), strict=True):
        if len(channels) == 1:
            axes.fill_between(np.arange(values.shape[1]), values[0], step="mid")
            axes.set(ylabel="share of gain", ylim=0)
        else:
            figure.colorbar(axes.imshow(values, aspect="auto", vmin=0, interpolation="nearest"), label="share of gain")
            step = 1 + len(channels) // _MOST_LABELS
            axes.set_yticks(range(0, len(channels), step), channels[::step], parse_math=False)
        axes.set_title(name)
    axes.set_xlabel("time step")
    return figure


def _class_vectors(model: CascadeForestClassifier, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes that are present, each series' position among them, and its vectors. With no labels, predictions."""
    vectors, labels = np.asarray(model.transform(X)), X.y if y is None and isinstance(X, Split) else y
    classes, codes = encode_labels(model.predict(X) if labels is None else labels)
    if len(codes) != len(vectors):
        raise ValueError(f"{len(vectors)} series came with {len(codes)} labels.")
    return classes, codes, vectors
