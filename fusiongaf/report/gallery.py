"""Figures of series and their fields, drawn as in the paper: time runs right and up, and recurrences are black."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from fusiongaf.data import Split, encode_labels, prepare
from fusiongaf.imaging import fuse
from fusiongaf.report.pictures import to_pictures

_PANEL = 1.9  # inches
_MOST_ROWS = 64


def _host(x: Any) -> Any:
    return x.detach().cpu().double().numpy() if isinstance(x, Tensor) else x


def _pictures(X: Any, size: int, fields: Sequence[str], options: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The series, with their gaps filled, and their pictures."""
    if not options.get("normalize", True) and options.get("threshold") is None:
        raise ValueError("raw distances have no fixed scale to draw them on: leave normalize=True.")
    ready = prepare(X)
    images = fuse(ready.X, size, fields=fields, lengths=ready.lengths, **options)
    return ready.X, to_pictures(images.float(), fields, options.get("threshold") is not None)


def _grid(rows: int, what: str, widths: list[float]) -> tuple[Figure, np.ndarray]:
    if rows > _MOST_ROWS:
        raise ValueError(f"a figure holds {_MOST_ROWS} rows, and there are {rows} {what}. Time must be the last axis.")
    inches = (_PANEL * sum(widths), _PANEL * rows + 0.3)
    return pyplot.subplots(rows, len(widths), figsize=inches, width_ratios=widths, squeeze=False, layout="constrained")


def _show(axes: Axes, picture: np.ndarray) -> None:
    """Three fields are red, green and blue. Any other number stand side by side in grey."""
    pixels = picture if picture.shape[-1] == 3 else np.hstack(list(np.moveaxis(picture, -1, 0)))
    axes.imshow(pixels, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
    axes.set(xticks=[], yticks=[])


def plot_fields(x: Any, size: int = 64, *, fields: Sequence[str] = ("gasf", "gadf", "rp"), **options: Any) -> Figure:
    """One series, `(n,)` or `(d, n)`, beside its fields and their RGB fusion: a row for each channel.

    Options are `fuse`'s.
    """
    fields = [fields] if isinstance(fields, str) else fields
    (series,), (pictures,) = _pictures([_host(x)], size, fields, options)
    titles = ["Series", *(name.upper() for name in fields), *(["Fusion"] if len(fields) == 3 else [])]
    figure, grid = _grid(len(series), "channels", [1.6] + [1] * (len(titles) - 1))
    for row, values, picture in zip(grid, series, pictures, strict=True):
        row[0].plot(values, color="black", linewidth=1)
        for axes, panel in zip(row[1:], [*np.split(picture, len(fields), -1), picture], strict=False):
            _show(axes, panel)
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title)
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
    """A row for each class: its first `per_class` series, and the fused image of each, for one channel.

    `X` is an array, a list of series, or a Split, which brings its own labels. Options are `fuse`'s.
    """
    fields, X = [fields] if isinstance(fields, str) else fields, _host(X)
    classes, codes = encode_labels(X.y if y is None and isinstance(X, Split) else y)
    if len(codes) != len(X) or per_class < 1:
        raise ValueError(
            f"expected a label for each of {len(X)} series and per_class >= 1; got {len(codes)} and {per_class}."
        )
    figure, grid = _grid(len(classes), "classes", [1.6] + [1] * per_class)
    for code, (label, row) in enumerate(zip(classes, grid, strict=True)):
        chosen = np.flatnonzero(codes == code)[:per_class]
        members = (
            [_host(X[i]) for i in chosen]
            if isinstance(X, list | tuple)
            else X[chosen]
            if isinstance(X, Split)
            else np.asarray(X)[chosen]
        )
        series, pictures = _pictures(members, size, fields, options)
        if not -series.shape[1] <= channel < series.shape[1]:
            raise ValueError(f"channel={channel}, but the series have {series.shape[1]} channels.")
        row[0].plot(series[:, channel].T, linewidth=0.8)
        row[0].set_ylabel(str(label), parse_math=False)
        for axes, picture in zip(row[1:], pictures[:, channel], strict=False):
            _show(axes, picture)
        for axes in row[1 + len(chosen) :]:
            axes.set_axis_off()
    return figure
