"""`fusiongaf export`, from a run's folder to a file that runs with no torch."""

import subprocess
import sys

import numpy as np
import onnx

import fusiongaf
from fusiongaf.data import motions
from tests.cli.helpers import SMALL_CNN, error_of, names_in, run, write_csv
from tests.exporting.helpers import metadata_of

WITHOUT_TORCH = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
numpy.save("found.npy", session.run(None, {"series": numpy.load("series.npy")})[0])
sys.exit(" ".join(sys.modules.keys() & {"torch", "fusiongaf", "onnx"}) or 0)
"""


def test_a_run_becomes_one_standard_file_that_needs_no_torch(tmp_path):
    split = motions(16, 64)
    x, y, z = split.X.transpose(1, 0, 2).reshape(3, -1)
    columns = {"time": np.arange(len(x)) / 50, "x": x, "y": y, "µz": 101_325 + 50 * z}
    log = write_csv(tmp_path / "log.csv", columns | {"label": np.repeat(split.y, 64)})
    reading = ("--window", 32, "--step", 16, "--test-share", 0)
    run("train", log, "--out", tmp_path / "run", *reading, *SMALL_CNN, "--view", "whole")
    path = tmp_path / "out" / "model.onnx"
    result = run("export", tmp_path / "run", "--out", path)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert "(batch, 3, 32)" in line
    assert names_in(path.parent) == {"model.onnx"}

    model = fusiongaf.load_model(tmp_path / "run" / "model.safetensors")
    expected = {"classes": list(model.classes_), "channels": ["x", "y", "µz"], "window": 32}
    assert metadata_of(path).items() >= (expected | {"step": 16, "rate": 50}).items()
    file = onnx.load(path)
    onnx.checker.check_model(file)
    assert [opset.domain for opset in file.opset_import] == [""]
    (argument,) = file.graph.input
    sizes = [axis.dim_param or axis.dim_value for axis in argument.type.tensor_type.shape.dim]
    assert (argument.name, sizes) == ("series", ["batch", 3, 32])
    assert fusiongaf.__path__[0].encode() not in path.read_bytes()

    X = fusiongaf.load(log, window=32).train.X.astype(np.float32)
    np.save(path.parent / "series.npy", X)
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH], cwd=path.parent, check=True)
    found = np.load(path.parent / "found.npy")
    np.testing.assert_allclose(found, model.predict_proba(X), atol=1e-5)


def test_refusals_are_one_line_and_write_nothing(motion_run, tmp_path, monkeypatch):
    folder = motion_run.folder
    out = tmp_path / "new" / "model.onnx"
    assert "is the input" in error_of("export", folder, "--out", folder / "model.safetensors")
    assert "not an ONNX file" in error_of("export", folder, "--out", folder / "metrics.json")
    assert "no such model file" in error_of("export", tmp_path, "--out", out)
    assert "windows of 32" in error_of("export", folder, "--out", out, "--length", 40)
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert error_of("export", folder, "--out", out).endswith('pip install "fusiongaf[export]"')
    assert names_in(tmp_path) == set()
