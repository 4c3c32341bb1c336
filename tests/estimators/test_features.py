"""`FusionFeatures` as a scikit-learn transformer."""

import joblib
import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from sklearn.utils.estimator_checks import parametrize_with_checks

from fusiongaf import FusionClassifier, FusionFeatures, FusionRidgeClassifier, load_model
from fusiongaf.data import motions
from fusiongaf.features import batches, fitting
from fusiongaf.options.imaging import OPTIONS

TRAIN = motions(16, 40)


def small(**options):
    model = FusionFeatures(8, backbone="test_resnet", pretrained=False, random_state=0)
    return model.set_params(**{"device": "cpu"} | options)


@pytest.fixture(scope="module")
def fitted():
    return small().fit(TRAIN)


@parametrize_with_checks([small(blocks=("spectra", "convolutions"))])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_each_block_is_centred_and_has_unit_norm(fitted):
    features = fitted.transform(TRAIN)
    np.testing.assert_allclose(small().fit_transform(TRAIN), features, atol=1e-5)
    np.testing.assert_allclose(features.mean(axis=0), 0, atol=1e-4)
    assert len(fitted.get_feature_names_out()) == features.shape[1]
    assert list(fitted.block_slices_) == list(fitted.blocks)
    for columns in fitted.block_slices_.values():
        assert np.square(features[:, columns]).sum(axis=1).mean() == pytest.approx(1, abs=1e-3)


def test_a_series_gets_the_same_features_in_any_company(fitted, monkeypatch):
    series = [x[:, :length] for x, length in zip(TRAIN.X, (40, 1, 17, 40, 2, 17), strict=False)]
    alone = np.concatenate([fitted.transform([x]) for x in series])
    monkeypatch.setattr(batches, "_MAX_SERIES", 4)
    np.testing.assert_allclose(fitted.transform(series), alone, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1e-3, 1e6)])
def test_the_unit_and_the_offset_do_not_matter(scale, offset):
    model = small(blocks=("levels", "spectra", "convolutions"))
    X = TRAIN.X.astype(np.float64)
    difference = model.fit_transform(X * scale + offset) - model.fit_transform(X)
    assert np.linalg.norm(difference, axis=1).max() < 0.02


def test_the_width_is_bounded_for_many_channels():
    def width(n_channels):
        X = np.random.default_rng(0).normal(size=(2, n_channels, 600))
        return small(blocks=("levels", "spectra")).fit_transform(X).shape[1]

    assert width(500) == width(1000)


def test_short_series_get_smaller_images_unless_told_not_to():
    model = small(size=64, blocks="image")
    assert model.fit(TRAIN[:2]).image_size_ == 32
    assert model.set_params(adapt_size=False).fit(TRAIN[:2]).image_size_ == 64


@pytest.mark.parametrize(
    "options",
    [
        {"fields": ("mtf", "gadf"), "n_bins": 3},
        {"threshold": "point"},
        {"time_delay": 30},
        {"resize": "bilinear"},
        {"normalize": False},
    ],
    ids=str,
)
def test_imaging_options_reach_the_images(options):
    default = small(blocks="image").fit_transform(TRAIN)
    changed = small(blocks="image", **options).fit_transform(TRAIN)
    assert np.isfinite(changed).all()
    assert np.abs(changed - default).max() > 0.01


def test_both_estimators_take_every_imaging_option_with_the_same_defaults():
    defaults = FusionFeatures().get_params()
    assert OPTIONS.keys() <= defaults.keys()
    assert FusionRidgeClassifier().get_params() == defaults | {"class_weight": None}
    markers = {name: object() for name in defaults}
    assert FusionRidgeClassifier(**markers).get_params() == markers | {"class_weight": None}


def test_batches_can_go_to_joblib_workers(fitted):
    with joblib.parallel_config("threading", n_jobs=3):
        features = fitted.transform(TRAIN)
    np.testing.assert_allclose(features, fitted.transform(TRAIN), atol=1e-4)


def test_a_loaded_transformer_gives_the_same_features(fitted, tmp_path):
    fitted.save(tmp_path / "features")
    state = torch.get_rng_state()
    loaded = load_model(tmp_path / "features")
    assert torch.equal(torch.get_rng_state(), state)
    np.testing.assert_array_equal(loaded.transform(TRAIN), fitted.transform(TRAIN))


@pytest.mark.parametrize(("spread", "allowed"), [(1, True), (1e-3, False)])
def test_bfloat16_is_refused_for_near_identical_series(spread, allowed, monkeypatch):
    monkeypatch.setattr(fitting, "supports_bfloat16", lambda device: True)
    monkeypatch.setattr("fusiongaf.features.backbone.supports_bfloat16", lambda device: True)
    walks = np.random.default_rng(0).normal(size=(13, 40)).cumsum(axis=1)
    model = small(blocks="image").fit(walks[0] + spread * walks[1:])
    assert model.extractor_.allows_bfloat16 == allowed


def test_missing_or_wrong_weights_give_the_networks_error(tmp_path):
    messages = []
    path = tmp_path / "weights.safetensors"
    for model in (small(pretrained=path), FusionClassifier("test_resnet", pretrained=path)):
        with pytest.raises(OSError, match="could not be loaded") as caught:
            model.fit(TRAIN)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
    save_file(timm.create_model("test_vit").state_dict(), path)
    with pytest.raises(OSError, match="could not be loaded"):
        small(pretrained=path).fit(TRAIN)


@pytest.mark.parametrize(
    "options",
    [
        {"blocks": ()},
        {"blocks": ("images",)},
        {"blocks": ("levels", "levels")},
        {"size": None},
        {"backbone": "cnn"},
        {"pretrained": None},
        {"n_bins": -3},
        {"n_jobs": 1.5},
        {"device": "tpu"},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    (name,) = options
    with pytest.raises(ValueError, match=name):
        small(**options).fit(TRAIN)
