"""The sweep's frozen features and ridge model.

Their floor is the bare backbone on as many images, in float32, as they would make. A model may
beat that floor by using bfloat16, or by dropping its image blocks.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

import fusiongaf
from benchmarks.sweep.inputs import unusual_shapes
from benchmarks.sweep.timing import Case

PACKAGES = ("torch", "timm", "numba")
DEVICE = "cpu"
SIZE = 32
OPTIONS = {"size": SIZE, "pretrained": False, "device": DEVICE, "random_state": 0, "verbose": False}

_IMAGES_IN_A_PASS = 128


def bare_backbone(network: torch.nn.Module, X: np.ndarray) -> None:
    n_images = 2 * X.shape[0] * X.shape[1]
    for start in range(0, n_images, _IMAGES_IN_A_PASS):
        count = min(_IMAGES_IN_A_PASS, n_images - start)
        network(torch.zeros(count, SIZE, SIZE, 3).permute(0, 3, 1, 2))


def cases(scale: int, folder: Path) -> Iterator[Case]:
    for kind, (X, y) in unusual_shapes(scale).items():
        split = fusiongaf.Split(X, y)
        features = fusiongaf.FusionFeatures(**OPTIONS).fit(split[:4])
        floor = partial(bare_backbone, features.extractor_.backbone.network, X)
        classifier = fusiongaf.FusionRidgeClassifier(**OPTIONS)
        calls = {
            "FusionFeatures.transform": partial(features.transform, split),
            "FusionRidgeClassifier.fit": partial(classifier.fit, split),
        }
        for name, call in calls.items():
            yield Case(name=f"{name}, {kind}", shape=str(X.shape), ours=call, floor=floor)
