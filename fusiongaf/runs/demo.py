"""The demonstration: images, a picture and a small network, all from generated series."""

import time
import timeit
from pathlib import Path

import torch

from fusiongaf.data import two_patterns
from fusiongaf.estimators.fusion import FusionClassifier
from fusiongaf.imaging import fuse
from fusiongaf.report.gallery import plot_gallery
from fusiongaf.runs.picture import picture_file
from fusiongaf.runs.source import Note
from fusiongaf.training.devices import find_device

_N_SERIES = 512


def run_demo(picture_path: Path, note: Note) -> None:
    train = two_patterns(_N_SERIES)
    x = torch.from_numpy(train.X).to(find_device("auto"))
    rate = len(x) / _seconds_to_fuse(x)
    note(f"Fused {len(x)} series into 3 x 64 x 64 images on {x.device}: {rate:,.0f} series/s.")

    with picture_file(picture_path, "demo") as save_picture:
        save_picture(plot_gallery(train))
    note(f"Saved {picture_path}.")

    start = time.perf_counter()
    classifier = FusionClassifier("cnn", epochs=20, random_state=0).fit(train)
    note(f"Trained the network cnn on them in {time.perf_counter() - start:.0f} s.")

    test = two_patterns(_N_SERIES, seed=1)
    n_classes = len(classifier.classes_)
    accuracy = classifier.score(test)
    note(f"Accuracy on {len(test)} new series of {n_classes} classes: {accuracy:.3f}.")


def _seconds_to_fuse(x: torch.Tensor) -> float:
    def fuse_and_wait() -> None:
        # Reading one pixel waits for the device to finish.
        fuse(x)[-1, -1, -1, -1].item()

    # The best of several calls leaves out the first call's compilation.
    return min(timeit.repeat(fuse_and_wait, number=1, repeat=20))
