"""What `export_onnx` refuses, what its check catches, and which files it replaces."""

import copy
import json
import sys

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import fusiongaf
from fusiongaf import export_onnx
from fusiongaf.data import motions
from fusiongaf.exporting import conversion
from fusiongaf.exporting.check import check_file
from fusiongaf.exporting.forms import TorchForm
from fusiongaf.exporting.metadata import describe_model
from fusiongaf.exporting.probes import probe_series, warn_if_float32_is_coarse
from tests.exporting.helpers import run_file
from tests.training.helpers import small_classifier

# Pressures in pascals, which series near 0 would not test.
X = (101_325 + 50 * motions(16, 24).X).astype(np.float32)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A model and its file."""
    blocks = ["levels", "convolutions"]
    model = fusiongaf.FusionFeatures(blocks=blocks, device="cpu", random_state=0).fit(X)
    return model, export_onnx(model, tmp_path_factory.mktemp("export") / "features.onnx").path


@pytest.fixture
def converts_at_once(exported, monkeypatch):
    """Whatever the model, the conversion gives that file again."""
    monkeypatch.setattr(conversion, "to_onnx", lambda *_: exported[1].read_bytes())


def test_features(exported):
    model, path = exported
    assert np.linalg.norm(run_file(path, X)[0] - model.transform(X), axis=1).max() < 0.01


@pytest.mark.parametrize(
    "name",
    [
        "CascadeForestClassifier",
        "DrCIFClassifier",
        "ProximityForestClassifier",
        "ShapeletForestClassifier",
        "EnsembleClassifier",
    ],
)
def test_forests_are_refused_by_name(name, tmp_path):
    with pytest.raises(ValueError, match=f"^{name} cannot be exported.*forests have no ONNX form"):
        export_onnx(getattr(fusiongaf, name)(), tmp_path / "model.onnx")
    assert not any(tmp_path.iterdir())


def test_other_refusals(exported, tmp_path):
    path = tmp_path / "model.onnx"
    with pytest.raises(ValueError, match="Ridge cannot be exported"):
        export_onnx(Ridge(), path)
    for unfitted in small_classifier(), fusiongaf.SizeSearch(small_classifier()):
        with pytest.raises(NotFittedError):
            export_onnx(unfitted, path)
    with pytest.raises(ValueError, match="length"):
        export_onnx(exported[0], path, length=0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"threshold": "point"}, "distances"), ({"view": "crops", "crop": 8, "size": 32}, "crops")],
)
def test_a_file_that_would_not_fit_in_memory_is_refused(options, cause, tmp_path):
    model = small_classifier(epochs=1, **{"view": "whole"} | options).fit(motions(4, 24))
    with pytest.raises(ValueError, match=f"all .* {cause} of a series"):
        export_onnx(model, tmp_path / "model.onnx", length=10**6)


def test_a_missing_extra_is_named(exported, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(ImportError, match=r'onnxscript: pip install "fusiongaf\[export\]"$'):
        export_onnx(exported[0], tmp_path / "model.onnx")


@pytest.mark.usefixtures("converts_at_once")
def test_only_an_earlier_export_or_an_empty_file_is_replaced(exported, tmp_path):
    model, original = exported
    path = tmp_path / "model.onnx"
    content = original.read_bytes()
    for foreign in b"notes", content.replace(b"fusiongaf", b"other-lib", 1):
        path.write_bytes(foreign)
        with pytest.raises(FileExistsError, match="not an ONNX file from fusiongaf"):
            export_onnx(model, path)
        assert path.read_bytes() == foreign
    with pytest.raises(FileExistsError, match="not a plain file"):
        export_onnx(model, tmp_path)
    for replaceable in b"", content[:100]:
        path.write_bytes(replaceable)
        assert export_onnx(model, str(path)).path.read_bytes() == content


@pytest.mark.usefixtures("converts_at_once")
def test_a_failed_check_leaves_the_earlier_file(exported, tmp_path):
    model, original = exported
    path = tmp_path / "model.onnx"
    path.write_bytes(original.read_bytes()[:100])
    shifted = copy.deepcopy(model)
    shifted.extractor_.centre += 20  # Series near 0 would hide this.
    with pytest.raises(ValueError, match=r"failed its check.*answers differ"):
        export_onnx(shifted, path)
    with pytest.raises(ValueError, match=r"failed its check.*cannot run"):
        export_onnx(model, path, length=30)
    assert [(file, file.stat().st_size) for file in tmp_path.iterdir()] == [(path, 100)]


@pytest.mark.parametrize(
    ("wrong_row", "n_wrong", "has_thresholds", "passes"),
    [
        ([1 - 1e-9, 1e-9], 1, False, False),
        ([0.99, 0.01], 3, True, True),
        ([0.99, 0.01], 4, True, False),
        ([np.nan, np.nan], 1, True, False),
    ],
)
def test_the_check_of_probabilities(wrong_row, n_wrong, has_thresholds, passes, monkeypatch):
    expected = np.tile([1 - 1e-7, 1e-7], (12, 1))
    found = expected.copy()
    found[:n_wrong] = wrong_row
    monkeypatch.setattr("fusiongaf.exporting.check._run", lambda *_: found)
    form = TorchForm(None, ["probabilities"], None, 1e-4, has_thresholds)
    if passes:
        assert check_file(None, form, X[:12], expected) == pytest.approx(0.01, rel=1e-3)
    else:
        with pytest.raises(ValueError, match=f"for {n_wrong} of 12 series"):
            check_file(None, form, X[:12], expected)


@pytest.mark.parametrize("has_summary", [True, False])
def test_probes_have_the_scale_of_the_training_series(has_summary):
    model = small_classifier(epochs=1, view="whole").fit(X, np.arange(16) % 2)
    if not has_summary:  # as in a file of version 0.1.0
        model.channel_summary_ = None
    probes = probe_series(model, 24)
    assert np.abs(probes.mean(axis=2) - X.mean()).max() < 3 * X.std()
    assert 0.3 < np.median(probes.std(axis=2)) / np.median(X.std(axis=2)) < 3
    assert not np.ptp(probes[-1], axis=1).any()


def test_a_signal_too_fine_for_float32_is_named():
    fine = motions(8, 24).X + np.array([0, 1e9, 0])[:, None]
    split = fusiongaf.Split(fine, channels=["x", "clock", "z"])
    with pytest.warns(UserWarning, match="too few digits for the training values of clock"):
        warn_if_float32_is_coarse(fusiongaf.FusionFeatures(blocks="levels").fit(split))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.array(["007", "naïve"], object), ["007", "naïve"]),
        (np.array([False, True]), [False, True]),
        (np.array([b"a", b"\xff"]), ["a", "\\xff"]),
        (np.array(["2024-01-01", "2025-01-01"], "datetime64[D]"), ["2024-01-01", "2025-01-01"]),
    ],
)
def test_classes_keep_their_type_where_json_has_it(labels, expected):
    model = small_classifier(epochs=1, view="whole").fit(X[:4], labels.repeat(2))
    assert json.loads(describe_model(model, 24)["classes"]) == expected
