"""Figures of series and their fields. Time runs right and up, and recurrences are black."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from fusiongaf.data import Split, encode_labels, prepare
from fusiongaf.imaging import fuse
from fusiongaf.options.checks import check_int
from fusiongaf.options.fields import FIELDS
from fusiongaf.options.imaging import ImagingConfig
from fusiongaf.report.pictures import black_and_white, is_rgb, to_pictures
from fusiongaf.report.text import channel_labels, figure_labels, row_labels

_PANEL_INCHES = 2.1
_SERIES_PANEL_WIDTH = 1.6  # in picture panels
_ROW_INCHES = 1.7
_TITLE_INCHES = 0.5
_COLOR_BAR_INCHES = 0.7
_OUTLINE_STRETCHES = 4000  # several for each pixel of a panel
_MAX_ROWS = 64
_RGB = ("#f00", "#0f0", "#00f")


class _Drawing(NamedTuple):
    """Some series, with their gaps filled, and their pictures."""

    series: np.ndarray  # (N, d, n)
    lengths: np.ndarray  # (N,)
    pictures: np.ndarray  # (N, d, s, s, F)


def plot_fields(
    x: Any,
    size: int = 64,
    *,
    fields: Sequence[str] = ("gasf", "gadf", "rp"),
    channels: Sequence[str] | None = None,
    **options: Any,
) -> Figure:
    """One series, `(n,)` or `(d, n)`, beside its fields and their RGB fusion.

    Each channel has a row, and `channels` gives their names. Other options are `fuse`'s.
    """
    options |= {"size": size, "fields": fields}
    config = ImagingConfig.from_options(options)
    drawing = _make_drawing([_to_numpy(x)], config, options)
    length = drawing.lengths[0]
    names = channel_labels(channels, drawing.series.shape[1])
    titles = ["Series", *(FIELDS[field].title for field in config.fields)]
    if is_rgb(config):
        titles.append("Fusion")

    widths = _column_widths(len(titles) - 1)
    figure = _make_figure(len(names), "channels", widths)
    grid = figure.subplots(len(names), len(widths), width_ratios=widths, squeeze=False)
    for channel, row in enumerate(grid):
        row[0].plot(*_outline(drawing.series[0, channel]), color="black", linewidth=1)
        row[0].set_ylabel(names[channel], parse_math=False)
        picture = drawing.pictures[0, channel]
        for index in range(len(config.fields)):
            _show_field(row[1 + index], picture, index, length, config)
        if is_rgb(config):
            _show(row[-1], picture, length)
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title)
    _label_time_axes(grid)
    for index, scale in enumerate(_color_scales(config, in_color=False)):
        figure.colorbar(**scale, ax=grid[-1, 1 + index], location="bottom", aspect=15, pad=0.05)
    return figure


def plot_gallery(
    X: Any,
    y: Any = None,
    size: int = 64,
    *,
    per_class: int = 4,
    channel: int = 0,
    fields: Sequence[str] = ("gasf", "gadf", "rp"),
    **options: Any,
) -> Figure:
    """A row for each class: its first `per_class` series and their images, for one channel.

    `X` is an array, a list of series, or a Split, which brings its own labels and channel names.
    Other options are `fuse`'s.
    """
    options |= {"size": size, "fields": fields}
    config = ImagingConfig.from_options(options)
    per_class = check_int("per_class", per_class)
    X = _to_numpy(X)
    if y is None and isinstance(X, Split):
        y = X.y
    classes, codes = encode_labels(_to_numpy(y))
    if len(codes) != len(X):
        raise ValueError(f"{len(X)} series came with {len(codes)} labels.")
    panels_per_series = 1 if is_rgb(config) else len(config.fields)

    widths = _column_widths(per_class * panels_per_series)
    figure = _make_figure(len(classes), "classes", widths)
    heights = [figure.get_figheight() - _COLOR_BAR_INCHES, _COLOR_BAR_INCHES]
    body, footer = figure.subfigures(nrows=2, height_ratios=heights, squeeze=False)[:, 0]
    grid = body.subplots(len(classes), len(widths), width_ratios=widths, squeeze=False)
    for code, label in enumerate(row_labels(classes)):
        chosen = np.flatnonzero(codes == code)[:per_class]
        drawing = _make_drawing(_take(X, chosen), config, options)
        n_channels = drawing.series.shape[1]
        check_int("channel", channel, minimum=-n_channels, maximum=n_channels - 1)
        grid[code, 0].plot(*_outline(drawing.series[:, channel].T), linewidth=0.8)
        grid[code, 0].set_ylabel(label, parse_math=False)
        _show_examples(grid[code, 1:].reshape(per_class, -1), drawing, channel, config)

    if isinstance(X, Split) and not X.unnamed:
        title = figure_labels(X.channels)[channel]
    else:
        title = "Series" if n_channels == 1 else f"Channel {channel % n_channels}"
    grid[0, 0].set_title(title, parse_math=False)
    _label_time_axes(grid)
    bars = footer.subplots(ncols=len(config.fields), squeeze=False)[0]
    for bar, scale in zip(bars, _color_scales(config, is_rgb(config)), strict=True):
        footer.colorbar(**scale, cax=bar, orientation="horizontal")
    return figure


def _show_examples(
    panels: np.ndarray, drawing: _Drawing, channel: int, config: ImagingConfig
) -> None:
    """Fill a class's `panels`, (per_class, panels for one series), and hide any that are left."""
    for example, length in enumerate(drawing.lengths):
        picture = drawing.pictures[example, channel]
        if is_rgb(config):
            _show(panels[example, 0], picture, length)
            continue
        for index, axes in enumerate(panels[example]):
            _show_field(axes, picture, index, length, config)
            axes.set_title(FIELDS[config.fields[index]].title, fontsize="small")
    for axes in panels[len(drawing.lengths) :].flat:
        axes.set_axis_off()


def _to_numpy(x: Any) -> Any:
    if not isinstance(x, Tensor):
        return x
    x = x.detach().cpu()
    return (x.double() if x.is_floating_point() else x).numpy()


def _take(X: Any, positions: np.ndarray) -> Any:
    if isinstance(X, list | tuple):
        return [_to_numpy(X[position]) for position in positions]
    if isinstance(X, Split):
        return X[positions]
    return np.asarray(X)[positions]


def _make_drawing(X: Any, config: ImagingConfig, options: dict[str, Any]) -> _Drawing:
    prepared = prepare(X)
    images = fuse(prepared.X, lengths=prepared.lengths, **options)
    return _Drawing(prepared.X, prepared.lengths, to_pictures(images.float(), config))


def _make_figure(n_rows: int, rows_are: str, widths: list[float]) -> Figure:
    """An empty figure with room for the panels, and for colour bars below them."""
    if n_rows > _MAX_ROWS:
        raise ValueError(
            f"a figure holds {_MAX_ROWS} rows, and there are {n_rows} {rows_are}. "
            "Time must be the last axis."
        )
    height = _ROW_INCHES * n_rows + _TITLE_INCHES + _COLOR_BAR_INCHES
    return pyplot.figure(figsize=(_PANEL_INCHES * sum(widths), height), layout="constrained")


def _outline(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The steps and values to draw, with time first. A long series keeps each stretch's extremes.

    They cover the same pixels as all its samples would.
    """
    length = len(series)
    if length <= 2 * _OUTLINE_STRETCHES:
        return np.arange(length), series
    starts = np.arange(_OUTLINE_STRETCHES) * length // _OUTLINE_STRETCHES
    extremes = np.stack([np.fmin.reduceat(series, starts), np.fmax.reduceat(series, starts)], 1)
    return starts.repeat(2), extremes.reshape(-1, *series.shape[1:])


def _column_widths(n_pictures: int) -> list[float]:
    return [_SERIES_PANEL_WIDTH] + [1.0] * n_pictures


def _show_field(
    axes: Axes, picture: np.ndarray, index: int, length: int, config: ImagingConfig
) -> None:
    field = FIELDS[config.fields[index]]
    # A state is placed at its first sample, so the last states' samples have no line of their own.
    steps = length - config.embedding_span if field.recurrence else length
    _show(axes, picture[..., index], steps, field.colormap)


def _show(axes: Axes, pixels: np.ndarray, steps: int, colormap: str | None = None) -> None:
    extent = (-0.5, steps - 0.5, -0.5, steps - 0.5)
    axes.imshow(pixels, cmap=colormap, vmin=0, vmax=255, extent=extent, interpolation="nearest")
    axes.xaxis.set_major_locator(MaxNLocator(nbins=3, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(nbins=3, integer=True))


def _label_time_axes(grid: np.ndarray) -> None:
    for axes in grid[-1]:
        axes.set_xlabel("Time step")
    for axes in grid[:, 1]:
        axes.set_ylabel("Time step")


def _color_scales(config: ImagingConfig, in_color: bool) -> Iterator[dict[str, Any]]:
    """The arguments of each field's colour bar: as a part of RGB, or in its own colour map."""
    for index, (black, white) in enumerate(black_and_white(config)):
        field = FIELDS[config.fields[index]]
        colormap = pyplot.get_cmap(field.colormap)
        if in_color:
            colormap = LinearSegmentedColormap.from_list(field.name, ["black", _RGB[index]])
        if black > white:
            colormap = colormap.reversed()
        thresholded = field.recurrence and config.threshold is not None
        quantity = "recurrence" if thresholded else field.quantity
        yield {
            "mappable": ScalarMappable(Normalize(*field.value_range), colormap),
            "ticks": np.linspace(*field.value_range, num=3),
            "label": f"{field.title}: {quantity}",
        }
