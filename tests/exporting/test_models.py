"""Each kind of model against its file. An export takes seconds, so each one covers many options."""

import numpy as np
import pytest
import torch

import fusiongaf
from fusiongaf import export_onnx
from fusiongaf.data import bearings, motions
from tests.exporting.helpers import metadata_of, run_file
from tests.training.helpers import small_classifier

pytestmark = pytest.mark.filterwarnings("ignore::fusiongaf.UnfamiliarDataWarning")

FROZEN = {"backbone": "test_resnet", "pretrained": False, "device": "cpu", "random_state": 0}


def assert_file_agrees(path, method, X, tolerance):
    """On new series, of which one is constant and one is moved far off; and beside bad ones."""
    X = X.astype(np.float32)
    X[0] = X[0, :, :1]
    X[1] += 1000
    expected = method(X)
    np.testing.assert_allclose(run_file(path, X[2:3])[0], expected[2:3], atol=tolerance, rtol=0)
    X[-2, -1, 3] = np.inf
    X[-1, 0, -1] = np.nan
    outputs = run_file(path, X)
    np.testing.assert_allclose(outputs[0][:-2], expected[:-2], atol=tolerance, rtol=0)
    assert all(np.isnan(output[-2:]).all() for output in outputs)
    return outputs


def test_a_search_of_an_attention_network_on_envelopes(tmp_path):
    options = {"view": "envelope", "crop": 67, "votes": 7, "weigh_channels": True}
    network = small_classifier(network="cnn-mha", epochs=1, threshold="point", **options)
    search = fusiongaf.SizeSearch(network, (8, 9), trials=1, verbose=False).fit(bearings(16, 259))
    file = export_onnx(search, tmp_path / "model.onnx")
    assert_file_agrees(file.path, search.predict_proba, bearings(8, 259, seed=1).X, 1e-5)


def test_inception_time_on_crops_of_a_longer_series(tmp_path):
    model = small_classifier(network="inception-time", epochs=1, view="crops", crop=16)
    model.fit(motions(8, 32))
    members = model.network_.network.members
    del members[2:]  # They are all alike, and each takes a second.
    file = export_onnx(model, tmp_path / "model.onnx", length=50)
    assert_file_agrees(file.path, model.predict_proba, motions(8, 50, seed=1).X, 1e-5)


def test_a_ridge_classifier_is_exported_in_float32_and_left_as_it_was(tmp_path):
    blocks = ["difference", "convolutions"]
    model = fusiongaf.FusionRidgeClassifier(8, blocks=blocks, **FROZEN).fit(bearings(2, 133))
    assert len(model.extractor_.parts) == 3  # With nothing to hold out, no part is dropped.
    model.extractor_.allow_bfloat16(True)
    file = export_onnx(model, tmp_path / "model.onnx")
    assert model.extractor_.allows_bfloat16
    model.extractor_.allow_bfloat16(False)
    assert_file_agrees(file.path, model.predict_proba, bearings(8, 133, seed=1).X, 1e-3)


def test_a_regressor(tmp_path):
    X = motions(40, 30).X
    model = fusiongaf.FusionRidgeRegressor(blocks=["trends"], **FROZEN)
    model.fit(X, 1e6 + 100 * X[:, 0].std(axis=1))
    file = export_onnx(model, tmp_path / "model.onnx")
    assert file.output == "prediction"
    assert metadata_of(file.path)["classes"] is None
    assert_file_agrees(file.path, model.predict, motions(8, 30, seed=1).X, 1e-2)


def test_a_detector_gives_its_threshold_and_its_odd_channel(tmp_path):
    model = fusiongaf.FusionAnomalyDetector(blocks=["levels", "spectra"], **FROZEN)
    file = export_onnx(model.fit(motions(30, 45).X), tmp_path / "model.onnx")
    X = motions(8, 45, seed=1).X
    X[2, 1] *= 10
    scores, channel_scores = assert_file_agrees(file.path, model.score_samples, X, 1e-2)
    assert scores[2] < metadata_of(file.path)["threshold"] == model.offset_
    assert channel_scores[2].argmin() == 1


@pytest.mark.parametrize(
    ("options", "strict"), [({"view": "crops", "crop": 16}, False), ({"view": "whole"}, True)]
)
def test_torch_exports_a_network_with_a_free_batch_size(options, strict):
    X = torch.from_numpy(motions(70, 40).X)
    network = small_classifier(epochs=1, **options).fit(motions(8, 40)).network_
    shapes = [{0: torch.export.Dim("batch")}]
    module = torch.export.export(network, (X[:3],), dynamic_shapes=shapes, strict=strict).module()
    for rows in X[:1], X:
        torch.testing.assert_close(module(rows), network(rows))
