"""Compare exported files with their models: the answers, and the time for one series on one core.

    export OMP_NUM_THREADS=1
    python -m benchmarks.export.speed prepare FOLDER [CASE ...]   # fit, export and compare
    python -m benchmarks.export.speed time FOLDER

The data comes from FUSIONGAF_DATA. Every model computes in float32.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

import fusiongaf
from benchmarks.accuracy.datasets import train_test_splits
from benchmarks.common.machine import machine
from benchmarks.common.pages import RESULTS
from benchmarks.regression.tasks import remaining_life
from benchmarks.sweep.timing import best_times
from fusiongaf.data import Split, prepare
from fusiongaf.storage import write_json

N_TRAINING = 150
N_COMPARED = 100

# Training for longer would change no time.
_network = partial(fusiongaf.FusionClassifier, view="whole", epochs=10, random_state=0)
MODELS: dict[str, Callable[[], Any]] = {
    "cnn": partial(_network, "cnn"),
    "cnn on envelopes": partial(_network, "cnn", view="envelope", crop=512),
    "ridge": partial(fusiongaf.FusionRidgeClassifier, random_state=0),
    "ridge regressor": partial(fusiongaf.FusionRidgeRegressor, random_state=0),
    "detector": partial(fusiongaf.FusionAnomalyDetector, random_state=0),
}
CASES = {
    "cnn-gunpoint": ("cnn", "GunPoint"),
    "cnn-har": ("cnn", "har.npz"),
    "envelope-cwru": ("cnn on envelopes", "cwru"),
    "ridge-gunpoint": ("ridge", "GunPoint"),
    "ridge-lightning2": ("ridge", "Lightning2"),
    "ridge-har": ("ridge", "har.npz"),
    "ridge-cwru": ("ridge", "cwru"),
    "regressor-cmapss": ("ridge regressor", "C-MAPSS"),
    "detector-gunpoint": ("detector", "GunPoint"),
}


def sample(split: Split, count: int) -> Split:
    return split[np.sort(np.random.default_rng(0).permutation(len(split))[:count])]


def open_file(path: Path) -> Callable[[np.ndarray], np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda series: session.run(None, {"series": series})[0]


def prepare_case(name: str, folder: Path) -> None:
    """Leave the model, its file, the test series and the untimed results in `folder`."""
    kind, data = CASES[name]
    train, test = remaining_life(10) if data == "C-MAPSS" else train_test_splits(data, seed=0)[0]
    model = MODELS[kind]().set_params(device="cpu", verbose=False).fit(sample(train, N_TRAINING))
    if hasattr(model, "extractor_"):
        model.extractor_.allow_bfloat16(False)
    X = prepare(sample(test, N_COMPARED)).X.astype(np.float32)
    start = time.process_time()
    file = fusiongaf.export_onnx(model, folder / f"{name}.onnx")
    export_seconds = time.process_time() - start

    method = {"probabilities": "predict_proba", "prediction": "predict", "score": "score_samples"}
    expected = getattr(model, method[file.output])(X)
    row = {
        "model": kind,
        "data": data,
        "shape": X.shape[1:],
        "parts": list(model.extractor_.parts) if hasattr(model, "extractor_") else None,
        "difference": float(np.abs(open_file(file.path)(X) - expected).max()),
        "megabytes": round(file.path.stat().st_size / 1e6, 1),
        "export_seconds": round(export_seconds, 1),
    }
    print(row, flush=True)
    model.save(folder / f"{name}.safetensors")
    np.save(folder / f"{name}.npy", X)
    write_json(folder / f"{name}.json", row)


def time_case(name: str, folder: Path) -> dict[str, Any]:
    """The case's row, with the best time of each side. They run in turn."""
    window = np.load(folder / f"{name}.npy")[:1]
    calls = {
        "predict_ms": partial(fusiongaf.load_model(folder / f"{name}.safetensors").predict, window),
        "file_ms": partial(open_file(folder / f"{name}.onnx"), window),
    }
    for call in calls.values():
        call()
    row = json.loads((folder / f"{name}.json").read_text(encoding="utf-8"))
    row |= {key: round(1e3 * seconds, 3) for key, seconds in best_times(calls, budget=1).items()}
    print(row, flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=("prepare", "time"))
    parser.add_argument("folder", type=Path, help="where the models and their files are kept")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--out", type=Path, default=RESULTS / "export.json")
    arguments = parser.parse_args()
    for name in arguments.cases:
        if name not in CASES:
            parser.error(f"there is no case {name!r}; they are {', '.join(CASES)}.")

    torch.set_num_threads(1)
    warnings.simplefilter("ignore", fusiongaf.UnfamiliarDataWarning)
    names = arguments.cases or CASES
    if arguments.step == "prepare":
        for name in names:
            prepare_case(name, arguments.folder)
    else:
        rows = [time_case(name, arguments.folder) for name in names]
        write_json(arguments.out, {"machine": machine("torch", "onnxruntime"), "rows": rows})


if __name__ == "__main__":
    main()
