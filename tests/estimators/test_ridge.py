"""`FusionRidgeClassifier`: what it takes, what it computes, and what it saves."""

import pickle
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from sklearn.utils.estimator_checks import parametrize_with_checks

from fusiongaf import FusionRidgeClassifier, SizeSearch, Split, load, load_model
from fusiongaf.data import bearings, motions, two_patterns
from fusiongaf.estimators.ridge import classifier, head
from fusiongaf.features import fitting
from fusiongaf.features.images import Images
from fusiongaf.storage import read_model

TRAIN = motions(32, 40)
NEW = motions(24, 40, seed=1)
CHEAP = ("levels", "spectra", "convolutions")


def small(**options):
    model = FusionRidgeClassifier(16, backbone="test_resnet", pretrained=False, random_state=0)
    return model.set_params(**{"device": "cpu"} | options)


@pytest.fixture(scope="module")
def with_images():
    return small(blocks=("image", "difference")).fit(TRAIN)


@parametrize_with_checks([small(size=4, blocks=("image", "levels"))])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("block", ["image", "difference", *CHEAP])
def test_each_block_learns_alone(block):
    model = small(blocks=block).fit(TRAIN)
    assert model.block_weights_ == pytest.approx({block: 1})
    assert model.score(NEW) >= 0.7


def test_bearing_faults_are_told_apart_at_another_speed():
    model = small(blocks=CHEAP).fit(bearings(80, 1000))
    assert model.block_weights_["spectra"] > 0.9
    assert model.score(bearings(80, 1000, speed=0.96, seed=1)) >= 0.95


def test_unequal_lengths_and_gaps():
    series = [x[:, : 25 + row % 16].copy() for row, x in enumerate(TRAIN.X)]
    series[0][1, 3:6] = np.nan
    with pytest.warns(UserWarning, match="interpolated 3"):
        model = small().fit(series, TRAIN.y)
    assert model.score(NEW) >= 0.9


@pytest.mark.parametrize("length", [1, 2, 9, 100_000])
def test_one_series_a_class_of_any_length(length):
    X = np.random.default_rng(0).normal(size=(2, length)) + np.array([[0], [5]])
    model = small().fit(X, ["low", "high"])
    assert model.validation_accuracy_ is None
    assert model.predict(X).tolist() == ["low", "high"]


def test_constant_series_give_even_odds():
    model = small().fit(np.ones((8, 20)), [0, 1] * 4)
    np.testing.assert_allclose(model.predict_proba(np.ones((1, 20))), 0.5, atol=0.01)


def noisy_levels(count, seed):
    """Two classes whose levels overlap, and the true probability of the second."""
    random = np.random.default_rng(seed)
    y = np.arange(count) % 2
    levels = random.normal(2 * y - 1, 1)
    return np.repeat(levels[:, None], 4, axis=1), y, 1 / (1 + np.exp(-2 * levels))


def test_probabilities_are_near_the_true_ones():
    X, y, _ = noisy_levels(300, seed=0)
    new, _, truth = noisy_levels(300, seed=1)
    found = small(blocks="levels").fit(X, y).predict_proba(new)[:, 1]
    assert np.abs(found - truth).mean() < 0.07


def test_class_weights_multiply_the_odds():
    X, y, _ = noisy_levels(40, seed=0)
    plain = small(blocks="levels").fit(X, y).predict_proba(X)
    weighted = small(blocks="levels", class_weight={1: 3}).fit(X, y).predict_proba(X)
    odds = [probabilities[:, 1] / probabilities[:, 0] for probabilities in (plain, weighted)]
    np.testing.assert_allclose(odds[1], 3 * odds[0], rtol=1e-4)


def test_a_block_that_only_recognises_the_group_loses_its_weight():
    """Each group has one class and its own level. Only the tone carries over to a new group."""
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(12), 8)
    y = groups % 2
    phases = np.outer(0.8 + 0.15 * y, np.arange(64)) + random.uniform(0, 7, (96, 1))
    noisy_tones = np.sin(phases) + random.normal(0, 1.5, (96, 64))
    levels = random.normal(size=(12, 8, 1))[groups].repeat(64, axis=2)
    X = np.concatenate([noisy_tones[:, None], levels], axis=1)
    model = small(blocks=("levels", "spectra"))
    assert model.fit(X, y).block_weights_["levels"] > 0.5
    model.fit(Split(X, y, groups))
    assert model.validation_ == "whole groups"
    assert model.block_weights_["levels"] < 0.1


def test_overlapping_windows_do_not_flatter_the_validation(tmp_path):
    random = np.random.default_rng(0)
    labels = np.repeat(random.integers(2, size=30), 24)
    np.savez(tmp_path / "noise.npz", X=random.normal(size=(720, 2)), y=labels)
    split = load(tmp_path / "noise.npz", window=16, step=2).train
    model = small(blocks="levels")
    # Any noise hides that the windows of an array share their samples.
    assert (
        model.fit(split.X + random.normal(0, 1e-6, split.shape), split.y).validation_accuracy_ > 0.9
    )
    for series in (split, split.X):
        assert model.fit(series, split.y).validation_accuracy_ < 0.75
        assert model.validation_ == "stretches of time"


def test_a_negligible_block_is_computed_on_the_sample_alone(monkeypatch):
    monkeypatch.setattr(head, "SAMPLE_SIZE", 20)
    y = np.arange(60) % 2
    X = np.random.default_rng(0).normal(size=(60, 30)) + 5 * y[:, None]
    original = Images.measure_channels
    with mock.patch.object(Images, "measure_channels", autospec=True, side_effect=original) as spy:
        model = small(blocks=("image", "levels")).fit(X, y)
        assert model.score(X, y) == 1
    assert model.block_weights_ == {"image": 0, "levels": 1}
    # Some of the sample is imaged again, to compare the two precisions.
    assert sum(len(call.args[1][0]) for call in spy.call_args_list) <= 20 + 12 + 20
    assert max(len(call.args[1][0]) for call in spy.call_args_list) == 20


def test_a_large_set_is_streamed_and_uses_every_series(monkeypatch):
    train = two_patterns(240, 32)
    new = two_patterns(200, 32, seed=1)
    exact = small(blocks="convolutions").fit(train)
    monkeypatch.setattr(head, "SAMPLE_SIZE", 24)
    monkeypatch.setattr(head, "MAX_EXACT", 80)
    streamed = small(blocks="convolutions").fit(train)
    assert streamed.score(new) >= exact.score(new) - 0.03
    assert streamed.validation_accuracy_ == pytest.approx(streamed.score(new), abs=0.06)


def test_the_file_holds_the_backbone_and_does_not_grow_with_the_series(with_images, tmp_path):
    with_images.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert loaded.block_weights_ == with_images.block_weights_
    for copy in (loaded, pickle.loads(pickle.dumps(with_images))):
        np.testing.assert_array_equal(copy.predict_proba(NEW), with_images.predict_proba(NEW))

    def stored_values(count):
        small(blocks="image").fit(motions(count, 40)).save(tmp_path / "model")
        return sum(array.size for array in read_model(tmp_path / "model")[1].values())

    assert stored_values(8) == stored_values(40)


def test_a_stored_model_with_every_block_still_predicts():
    """The file is never written again, so a change to how any feature is computed shows here."""
    model = load_model(Path(__file__).with_name("ridge.safetensors"))
    assert min(model.block_weights_.values()) > 0
    probabilities = model.predict_proba(two_patterns(4, 40, seed=1))[:, 0]
    np.testing.assert_allclose(probabilities, [0.7476, 0.4978, 0.2301, 0.3838], atol=2e-3)


def test_a_model_fitted_in_bfloat16_gives_the_same_answers_without_it(monkeypatch):
    has_bfloat16 = mock.Mock(return_value=True)
    monkeypatch.setattr(fitting, "supports_bfloat16", has_bfloat16)
    monkeypatch.setattr("fusiongaf.features.backbone.supports_bfloat16", has_bfloat16)
    model = small(blocks="image").fit(TRAIN)
    here = model.predict_proba(NEW)
    monkeypatch.setattr(classifier, "_MAX_PROBABILITY_SHIFT", 0)
    assert not small(blocks="image").fit(TRAIN).extractor_.allows_bfloat16
    has_bfloat16.return_value = False
    np.testing.assert_allclose(model.predict_proba(NEW), here, atol=0.02)


def test_the_callers_autocast_changes_nothing(with_images):
    with torch.autocast("cpu"):
        inside = with_images.predict_proba(NEW)
    np.testing.assert_array_equal(inside, with_images.predict_proba(NEW))


@pytest.mark.parametrize("block", ["image", "spectra", "convolutions"])
def test_explain_points_at_a_planted_burst(block):
    random = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = random.normal(0, 0.3, (60, 2, 96))
    X[y == 1, 1, 60:72] += 2 * np.sin(np.arange(12))
    model = small(size=32, blocks=block).fit(X, y)
    shares = model.explain([X[1], X[3, :, :90]])
    assert np.isnan(shares[1, :, 90:]).all()
    np.testing.assert_allclose(np.nansum(shares, axis=(1, 2)), 1, atol=1e-5)
    assert shares[:, 1, 48:84].sum(axis=1).min() > 0.6


def test_the_size_can_be_searched():
    search = SizeSearch(small(blocks="image"), (8, 16), trials=2, random_state=0, verbose=False)
    search.fit(TRAIN)
    assert search.best_estimator_.image_size_ == search.best_size_
    assert search.score(NEW) >= 0.7


@pytest.mark.gpu
@pytest.mark.parametrize("max_exact", [2048, 24])
def test_a_gpu_fit_answers_as_on_the_cpu(max_exact, monkeypatch, tmp_path):
    monkeypatch.setattr(head, "SAMPLE_SIZE", 16)
    monkeypatch.setattr(head, "MAX_EXACT", max_exact)
    monkeypatch.setattr(head, "_NEGLIGIBLE_WEIGHT", 0)
    model = small(device="cuda").fit(Split(TRAIN.X, TRAIN.y, np.arange(32) // 4))
    assert model.extractor_.device.type == "cuda"
    assert model.score(NEW) >= 0.9
    model.save(tmp_path / "model")
    on_cpu = load_model(tmp_path / "model").set_params(device="cpu")
    np.testing.assert_allclose(model.predict_proba(NEW), on_cpu.predict_proba(NEW), atol=0.02)
    np.testing.assert_allclose(model.explain(NEW[:2]), on_cpu.explain(NEW[:2]), atol=0.01)
