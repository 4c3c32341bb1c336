from pathlib import Path

import numpy as np
import pytest
import torch

from fusiongaf import FusionClassifier, load_model
from fusiongaf.data import motions
from fusiongaf.storage import read_model, write_model

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["=1+1", "naïve", "007"]),
        np.array(["a", "b", "c"], object),
        np.array([True, False, True]),
        np.array([0.5, -1.5, 2]),
        np.array([2**62 + 1, -3, 7]),
        np.array([b"\xff", b"a", b"b"]),
        np.array(["2024-01-01", "2025-01-01", "2026-01-01"], "datetime64[ns]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_any_labels_come_back(labels, tmp_path):
    X = np.arange(3)[:, None] * np.ones(16)
    FusionClassifier("cnn", 4, epochs=40, random_state=0).fit(X, labels).save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    np.testing.assert_array_equal(model.predict(X), labels, strict=True)
    assert model.score(X, labels) == 1


@pytest.mark.parametrize("network", ["cnn-mha", "inception-time", "test_resnet"])
def test_a_loaded_model_is_the_saved_one(network, tmp_path):
    split, path = motions(8, 32), tmp_path / "new" / "model.safetensors"
    options = {"pretrained": False, "weigh_channels": True, "class_weight": {"run": 2}, "fields": ("rp", "gadf")}
    saved = FusionClassifier(network, 16, epochs=2, device="cpu", **options).fit(split)
    saved.set_params(pretrained=True).save(path)
    stream = torch.get_rng_state()
    loaded = load_model(path)
    assert torch.equal(torch.get_rng_state(), stream)
    assert (loaded.get_params(), loaded.setup_, loaded.channels_) == (saved.get_params(), saved.setup_, ["x", "y", "z"])
    np.testing.assert_array_equal(loaded.predict_proba(split), saved.predict_proba(split))
    np.testing.assert_array_equal(loaded.history_["loss"], saved.history_["loss"])


def test_a_file_of_format_1_still_predicts():
    """Never regenerate this file."""
    model, new = load_model(HERE / "format_1.safetensors"), motions(40, 32, seed=1)
    assert model.channels_ == ["x", "y", "z"]
    assert model.score(new) == 1
    np.testing.assert_allclose(model.predict_proba(new[:1])[0], [0.9504, 0.0183, 0.0146, 0.0166], atol=2e-3)


@pytest.mark.parametrize("change", [{"classifier": "os.system"}, {"params": {"telepathy": True}}])
def test_an_unknown_classifier_or_parameter_says_so(change, tmp_path):
    settings, arrays = read_model(HERE / "format_1.safetensors")
    write_model(tmp_path / "model", settings | change, arrays)
    with pytest.raises(ValueError, match="newer fusiongaf"):
        load_model(tmp_path / "model")
