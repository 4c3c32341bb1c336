"""Figures of a fitted cascade: accuracy by layer, class vectors, and the importance of time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fusiongaf.data import Split, encode_labels, prepare
from fusiongaf.report.text import figure_labels
from fusiongaf.report.ticks import NamedTicks

if TYPE_CHECKING:
    from fusiongaf.estimators.cascade import CascadeForestClassifier
    from fusiongaf.estimators.forests import ForestClassifier

_MAX_EMBEDDED_SERIES = 2000
_MAX_LEGEND_ENTRIES = 40
_LEGEND_ROWS = 16
_NAME_INCHES = 0.16  # the room for one name along an axis
_MAX_AXIS_INCHES = 24


class _ClassVectors(NamedTuple):
    vectors: np.ndarray  # (series, forests × classes)
    classes: np.ndarray  # those that the series have
    codes: np.ndarray  # each series' position in `classes`


def plot_layers(model: CascadeForestClassifier) -> Figure:
    """The out-of-bag accuracy of each layer that was grown, and of each forest in it."""
    layers = np.arange(1, len(model.layer_scores_) + 1)
    figure, axes = pyplot.subplots(figsize=(6, 3.6), layout="constrained")
    axes.plot(layers, model.layer_scores_, "o-", color="black", label="layer", zorder=3)
    for name, scores in zip(model.forests, model.forest_scores_.T, strict=True):
        axes.plot(layers, scores, ".-", alpha=0.7, label=name)
    axes.axvline(model.n_layers_, color="grey", linestyle=":", label="last kept")
    axes.set(xlabel="Layer", ylabel="Out-of-bag accuracy", xlim=(0.5, len(layers) + 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside right upper")
    return figure


def plot_embedding(
    model: CascadeForestClassifier, X: Any, y: Any = None, *, random_state: int = 0
) -> Figure:
    """t-SNE of the series beside t-SNE of their class vectors. It draws up to 2000 series."""
    from sklearn.manifold import TSNE

    vectors, classes, codes = _class_vectors(model, X, y)
    if len(codes) < 2:
        raise ValueError("t-SNE needs at least two series.")
    rows = np.random.default_rng(random_state).permutation(len(codes))[:_MAX_EMBEDDED_SERIES]
    codes = codes[rows]
    inputs = {"Series": _flat_series(X, rows), "Class vectors": vectors[rows]}
    colors = _class_colors(len(classes))

    figure, panels = pyplot.subplots(ncols=2, figsize=(10, 4.4), layout="constrained")
    for axes, (title, features) in zip(panels, inputs.items(), strict=True):
        tsne = TSNE(perplexity=min(30, len(rows) / 3), init="random", random_state=random_state)
        points = tsne.fit_transform(features)
        for code, color in enumerate(colors):
            axes.scatter(*points[codes == code].T, s=12, color=color)
        axes.set(title=title, xlabel="t-SNE 1", ylabel="t-SNE 2")

    if len(classes) <= _MAX_LEGEND_ENTRIES:
        legend = figure.legend(
            panels[0].collections,
            figure_labels(classes),
            loc="outside right upper",
            ncols=1 + len(classes) // _LEGEND_ROWS,
        )
        pyplot.setp(legend.get_texts(), parse_math=False)
    else:
        scale = ScalarMappable(Normalize(-0.5, len(classes) - 0.5), ListedColormap(colors))
        bar = figure.colorbar(scale, ax=panels, label="Class")
        NamedTicks(classes, spacing=4 / len(classes)).draw(bar.ax.yaxis)
    return figure


def _flat_series(X: Any, rows: np.ndarray) -> np.ndarray:
    """The chosen series, each as one row. Steps past a series' end take the channel's median."""
    series = prepare(X[rows]).X if isinstance(X, Split) else prepare(X).X[rows]
    centred = series - np.nanmedian(series, axis=(0, 2), keepdims=True)
    return np.nan_to_num(centred).reshape(len(rows), -1)


def _class_colors(n_classes: int) -> np.ndarray:
    if n_classes <= 10:
        return colormaps["tab10"](np.arange(n_classes))
    return colormaps["turbo"](np.linspace(0, 1, n_classes))


def plot_heat_map(model: CascadeForestClassifier, X: Any, y: Any = None) -> Figure:
    """The class vectors: a column for each series, grouped by class, and a band for each forest."""
    vectors, classes, codes = _class_vectors(model, X, y)
    forests = list(model.forests)
    width = min(max(6.5, _NAME_INCHES * len(classes)), _MAX_AXIS_INCHES)
    ticks = NamedTicks(classes, spacing=width / len(classes))

    figure, axes = pyplot.subplots(
        figsize=(width + 1.5, 3.6 + ticks.label_inches), layout="constrained"
    )
    image = axes.imshow(
        vectors[codes.argsort(kind="stable")].T,
        vmin=0,
        vmax=1,
        extent=(0, len(codes), len(forests), 0),
        aspect="auto",
        interpolation="nearest",
    )
    axes.hlines(range(1, len(forests)), 0, len(codes), color="white", linewidth=1)
    class_sizes = np.bincount(codes)
    ticks.draw(axes.xaxis, class_sizes.cumsum() - class_sizes / 2, rotation=90)
    axes.set_yticks(np.arange(len(forests)) + 0.5, forests)
    axes.set(xlabel="Series, by class", ylabel="Forest")
    figure.colorbar(image, label="Probability")
    return figure


def plot_importances(model: ForestClassifier) -> Figure:
    """`time_importances_`: panels for shapelets and intervals, with a row for each channel."""
    importances = model.time_importances_
    if not importances:
        raise ValueError("the model has no shapelet or interval forest.")
    channels = model.channels_
    height = min(1 + _NAME_INCHES * len(channels), _MAX_AXIS_INCHES / len(importances))
    ticks = NamedTicks(channels, spacing=height / len(channels))

    figure, grid = pyplot.subplots(
        nrows=len(importances),
        figsize=(7.5 + ticks.label_inches, len(importances) * (height + 0.7)),
        sharex=True,
        squeeze=False,
        layout="constrained",
    )
    for axes, (name, shares) in zip(grid[:, 0], importances.items(), strict=True):
        if len(channels) == 1:
            axes.fill_between(np.arange(shares.shape[1]), shares[0], step="mid")
            axes.set(ylabel="Share of gain", ylim=0)
        else:
            image = axes.imshow(shares, vmin=0, aspect="auto", interpolation="nearest")
            figure.colorbar(image, label="Share of gain")
            ticks.draw(axes.yaxis)
            axes.set_ylabel("Channel")
        axes.set_title(name)
    grid[-1, 0].set_xlabel("Time step")
    return figure


def _class_vectors(model: CascadeForestClassifier, X: Any, y: Any) -> _ClassVectors:
    """Series that have no labels take their predicted ones."""
    vectors = np.asarray(model.transform(X))
    if y is None and isinstance(X, Split):
        y = X.y
    if y is None:
        y = model.predict(X)
    classes, codes = encode_labels(y)
    if len(codes) != len(vectors):
        raise ValueError(f"{len(vectors)} series came with {len(codes)} labels.")
    return _ClassVectors(vectors, classes, codes)
