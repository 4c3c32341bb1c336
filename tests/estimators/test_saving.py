"""A saved model loads as the same model. Never regenerate the stored files that are read here."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from fusiongaf import FusionClassifier, load_model
from fusiongaf.data import motions
from fusiongaf.storage import read_model, write_model
from tests.estimators.released import FOLDER, SERIES

FORMAT_1 = Path(__file__).with_name("format_1.safetensors")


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
def test_labels_of_any_type_come_back(labels, tmp_path):
    X = np.arange(3)[:, None] * np.ones(16)
    model = FusionClassifier("cnn", 4, epochs=40, device="cpu", random_state=0)
    model.fit(X, labels).save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(X), labels, strict=True)
    assert loaded.score(X, labels) == 1


@pytest.mark.parametrize("network", ["cnn-mha", "inception-time", "test_resnet"])
def test_a_loaded_model_is_the_saved_one(network, tmp_path):
    split = motions(8, 32)
    saved = FusionClassifier(
        network,
        size=16,
        epochs=2,
        device="cpu",
        pretrained=False,
        weigh_channels=True,
        class_weight={"run": 2},
        fields=("rp", "gadf"),
    ).fit(split)
    saved.set_params(pretrained=True)  # Loading must not try to download weights.
    path = tmp_path / "new folder" / "model.safetensors"
    saved.save(path)

    rng_state = torch.get_rng_state()
    loaded = load_model(path)

    assert torch.equal(torch.get_rng_state(), rng_state)
    assert loaded.get_params() == saved.get_params()
    assert loaded.setup_ == saved.setup_
    assert loaded.channels_ == ["x", "y", "z"]
    np.testing.assert_array_equal(loaded.predict_proba(split), saved.predict_proba(split))
    np.testing.assert_array_equal(loaded.history_["loss"], saved.history_["loss"])


def test_a_network_of_format_1_still_predicts():
    model = load_model(FORMAT_1).set_params(device="cpu")
    new = motions(40, 32, seed=1)
    assert model.channels_ == ["x", "y", "z"]
    assert model.score(new) == 1
    expected = [[0.9504, 0.0183, 0.0146, 0.0166]]
    np.testing.assert_allclose(model.predict_proba(new[:1]), expected, atol=2e-3)


def test_a_released_ensemble_still_predicts():
    model = load_model(FOLDER / "ensemble.safetensors")
    expected = json.loads((FOLDER / "ensemble_predictions.json").read_text())
    new = (SERIES[:4] + SERIES[5:9]) / 2

    np.testing.assert_allclose(model.predict_proba(new), expected.pop("ensemble"), atol=1e-4)
    by_member = model.member_probabilities(new)
    assert list(by_member) == list(expected)
    np.testing.assert_allclose(list(by_member.values()), list(expected.values()), atol=1e-4)
    assert model.network.epochs == 20
    assert model.extra[0].n_estimators == 2


@pytest.mark.parametrize("change", [{"classifier": "os.system"}, {"params": {"telepathy": True}}])
def test_an_unknown_class_or_parameter_is_refused(change, tmp_path):
    settings, arrays = read_model(FORMAT_1)
    write_model(tmp_path / "model", settings | change, arrays)
    with pytest.raises(ValueError, match="newer fusiongaf"):
        load_model(tmp_path / "model")
