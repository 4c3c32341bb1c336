"""Redraws the pictures in the docs: `python docs/images/draw.py`.

OSULeaf comes from the folder that FUSIONGAF_DATA names, or from the UCR archive.
"""

from pathlib import Path

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from scipy.integrate import odeint
from torch import Tensor

import fusiongaf
from fusiongaf.data import motions
from fusiongaf.options.fields import FIELDS
from fusiongaf.report.embedding import ChannelEmbedding, plot_embeddings


def save(figure: Figure, name: str) -> None:
    figure.savefig(Path(__file__).with_name(f"{name}.png"), dpi=90)
    pyplot.close(figure)


def make_row(n_panels: int) -> tuple[Figure, np.ndarray]:
    return pyplot.subplots(
        ncols=n_panels, figsize=(2.5 * n_panels + 0.9, 2.9), layout="constrained"
    )


def show(axes: Axes, title: str, image: Tensor, field: str, steps: int | None = None) -> AxesImage:
    """Draw one field. `steps` is the series' length, if the image was resized."""
    low, high = FIELDS[field].value_range
    extent = None if steps is None else (0, steps, 0, steps)
    axes.set(title=title, xlabel="Time step")
    if axes.get_subplotspec().is_first_col():
        axes.set_ylabel("Time step")
    return axes.imshow(
        image,
        origin="lower",
        cmap="gray_r" if FIELDS[field].recurrence else "gray",
        vmin=low,
        vmax=high,
        extent=extent,
        interpolation="nearest",
    )


def draw_thresholds(leaf: np.ndarray) -> Figure:
    spiked = leaf + 15 * (np.arange(len(leaf)) == 300)
    panels = [
        ('"point"', leaf, "point"),
        ('"distance"', leaf, "distance"),
        ('"point", one spike', spiked, "point"),
        ('"distance", one spike', spiked, "distance"),
    ]
    figure, row = make_row(len(panels))
    for axes, (title, series, threshold) in zip(row, panels, strict=True):
        drawn = show(axes, title, fusiongaf.recurrence_plot(series, threshold=threshold), "rp")
    figure.colorbar(drawn, ax=row, label="recurrence")
    return figure


def draw_resizing() -> Figure:
    length = 4096
    time = np.arange(length)
    slow = np.sin(2 * np.pi * time / length)
    buzz = slow + 2 * np.sin(time * 0.9) * (time > 2048)
    spike = slow + 40 * (abs(time - 1024) < 8)
    panels = [
        ("buzz", buzz, "bilinear"),
        ("buzz", buzz, "paa"),
        ("spike", spike, "bilinear"),
        ("spike", spike, "paa"),
    ]
    figure, row = make_row(len(panels))
    for axes, (name, series, resize) in zip(row, panels, strict=True):
        image = fusiongaf.gasf(series, 64, resize=resize)
        drawn = show(axes, f"GASF, {name}, {resize}", image, "gasf", steps=length)
    figure.colorbar(drawn, ax=row, label=FIELDS["gasf"].quantity)
    return figure


def draw_other_transforms(leaf: np.ndarray, other_leaf: np.ndarray) -> Figure:
    walk = motions(4).X[1]
    plots = {
        "Cross": fusiongaf.cross_recurrence_plot(leaf, other_leaf, threshold="point"),
        "Multivariate": fusiongaf.multivariate_recurrence_plot(walk, threshold="point"),
        "Joint": fusiongaf.joint_recurrence_plot(walk, threshold="point", percentage=40),
    }
    figure, row = make_row(1 + len(plots))
    drawn = show(row[0], "Markov", fusiongaf.mtf(leaf, 100), "mtf", steps=len(leaf))
    figure.colorbar(drawn, ax=row[0], label=FIELDS["mtf"].quantity, shrink=0.8)
    for axes, (title, plot) in zip(row[1:], plots.items(), strict=True):
        drawn = show(axes, title, plot, "rp")
    figure.colorbar(drawn, ax=row[-1], label="recurrence", shrink=0.8)
    return figure


def draw_embedding() -> Figure:
    def lorenz(state: np.ndarray, time: float) -> list[float]:
        x, y, z = state
        return [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]

    x = odeint(lorenz, [1, 1, 1], 0.01 * np.arange(6000))[2000:, 0]
    delay = int(fusiongaf.estimate_delay(x))
    dimension = int(fusiongaf.estimate_dimension(x, delay))
    return plot_embeddings([ChannelEmbedding("Lorenz's x", x, delay, dimension)])


def main() -> None:
    leaves = fusiongaf.load("OSULeaf").train
    leaf = leaves.X[0, 0]
    save(fusiongaf.plot_fields(leaf, 128), "fields")
    save(fusiongaf.plot_gallery(leaves, size=96, per_class=3), "gallery")
    save(draw_thresholds(leaf), "thresholds")
    save(draw_resizing(), "resizing")
    save(draw_other_transforms(leaf, leaves.X[1, 0]), "others")
    save(draw_embedding(), "embedding")


if __name__ == "__main__":
    main()
