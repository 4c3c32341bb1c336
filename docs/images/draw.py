"""Redraws the pictures in the docs: `python docs/images/draw.py`. OSULeaf comes from FUSIONGAF_DATA or the archive."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from torch import Tensor

import fusiongaf
from fusiongaf.data import motions


def save(figure: Figure, name: str) -> None:
    figure.savefig(Path(__file__).with_name(f"{name}.png"), dpi=90)


def panels(name: str, images: dict[str, Tensor]) -> None:
    figure, row = pyplot.subplots(1, len(images), figsize=(2.3 * len(images), 2.6), layout="constrained")
    for axes, (title, image) in zip(row, images.items(), strict=True):
        low, high = (0, 1) if "GASF" not in title else (-1, 1)
        axes.imshow(
            image, origin="lower", cmap="gray" if low else "gray_r", vmin=low, vmax=high, interpolation="nearest"
        )
        axes.set(title=title, xticks=[], yticks=[])
    save(figure, name)


leaves = fusiongaf.load("OSULeaf").train
leaf = leaves.X[0, 0]
save(fusiongaf.plot_fields(leaf, 128), "fields")
save(fusiongaf.plot_gallery(leaves, size=96, per_class=3), "gallery")

spiked = leaf + 15 * (np.arange(len(leaf)) == 300)
panels("thresholds", {
    f'"{rule}"{label}': fusiongaf.recurrence_plot(x, threshold=rule)
    for label, x in (("", leaf), (", one spike", spiked))
    for rule in ("point", "distance")
})  # fmt: skip

time = np.arange(4096)
fast = np.sin(2 * np.pi * time / 4096) + 2 * np.sin(time * 0.9) * (time > 2048)
spike = np.sin(2 * np.pi * time / 4096) + 40 * (abs(time - 1024) < 8)
panels("resizing", {
    f"GASF, {label}, {resize}": fusiongaf.gasf(x, 64, resize=resize)
    for label, x in (("buzz", fast), ("spike", spike))
    for resize in ("bilinear", "paa")
})  # fmt: skip

walk = motions(4).X[1]
panels("others", {
    "Markov": fusiongaf.mtf(leaf, 100),
    "Cross": fusiongaf.cross_recurrence_plot(leaf, leaves.X[1, 0], threshold="point"),
    "Multivariate": fusiongaf.multivariate_recurrence_plot(walk, threshold="point"),
    "Joint": fusiongaf.joint_recurrence_plot(walk, threshold="point", percentage=40),
})  # fmt: skip
