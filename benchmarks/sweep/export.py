"""The sweep's exports.

Their floor is `torch.onnx.export` of the bare network, on images, with no check. For the command it
also holds a process that only imports the libraries.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

import fusiongaf
from benchmarks.sweep.commands import run_python
from benchmarks.sweep.inputs import labelled
from benchmarks.sweep.timing import USUAL, Case

PACKAGES = ("torch", "onnxscript", "onnxruntime")
DEVICE = "cpu"


def cases(scale: int, folder: Path) -> Iterator[Case]:
    X, y = labelled(8, n_channels=(1, 3, 30)[scale], length=(30, 1000, 10_000)[scale])
    model = fusiongaf.FusionClassifier("cnn", epochs=1, view="whole", device=DEVICE, verbose=False)
    model.fit(X, y)
    config = model.setup_
    images = torch.zeros(2, config.planes, config.size, config.size)
    bare_export = partial(
        torch.onnx.export,
        model.network_.network,
        (images,),
        folder / "bare.onnx",
        dynamic_shapes=[{0: "batch"}],
        verbose=False,
    )
    out = folder / "model.onnx"
    shape = str(X.shape[1:])
    yield Case(
        "export_onnx, network", shape, partial(fusiongaf.export_onnx, model, out), bare_export
    )

    if scale == USUAL:
        saved = folder / "model.safetensors"
        model.save(saved)

        def floor() -> None:
            run_python("-c", "import onnxruntime, onnxscript, sklearn.base, torch._dynamo")
            bare_export()

        command = partial(run_python, "-m", "fusiongaf", "export", saved, "--out", out)
        yield Case("fusiongaf export", shape, command, floor)
