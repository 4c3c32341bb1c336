import logging
import os
import random
import signal
import tracemalloc
import warnings
from unittest import mock

import numpy as np
import pytest
import torch
from sklearn.utils.estimator_checks import parametrize_with_checks

from fusiongaf import Dataset, FusionModule, Split, load
from fusiongaf.data import motions, two_patterns
from fusiongaf.training.trainer import Trainer
from tests.imaging import oracle
from tests.training.helpers import interrupted_after, small_classifier, spectra


@pytest.fixture(scope="module")
def fitted():
    return small_classifier(epochs=10).fit(motions(64, 32))


@parametrize_with_checks([small_classifier(size=4, epochs=8, batch_size=100, learning_rate=0.01)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "options",
    [
        {"network": "cnn-mha"},
        {"network": "inception-time", "epochs": 5},
        {"network": "test_resnet", "size": 16, "pretrained": False, "epochs": 20},
        {"recipe": "paper", "size": 16, "epochs": 40},
        {"fields": "rp", "threshold": "distance", "percentage": 30},
        {"fields": ["gadf", "gasf"], "resize": "paa", "size": 16},
    ],
    ids=str,
)
def test_the_images_alone_are_learned(options):
    common = {"epochs": 12, "batch_size": 16, "levels": False, "view": "whole"}
    classifier = small_classifier(**common | options).fit(motions(64, 32))
    assert classifier.score(motions(40, 32, seed=1)) >= 0.85


def test_markov_fields_are_learned_from_series_shorter_than_the_size():
    options = {"fields": "mtf", "n_bins": 4, "strategy": "uniform", "size": 25, "levels": False}
    classifier = small_classifier(epochs=10, **options).fit(motions(64, 24))
    assert classifier.score(motions(40, 24, seed=1)) >= 0.85


def test_a_newcomer_s_arguments_work_or_say_what_would(fitted):
    split = motions(8, 32)
    assert fitted.score(Dataset(split)) == fitted.score(split)
    mistakes = [
        (Dataset(split, split), r"\.train or"),
        (None, "hold_out"),
        ("new.csv", "fusiongaf.load"),
    ]
    for X, advice in mistakes:
        with pytest.raises(ValueError, match=advice):
            fitted.predict(X)


def test_the_warp_is_weakened_where_it_would_hide_the_classes():
    options = {"size": 16, "epochs": 40, "levels": False}
    weakened = small_classifier(**options).fit(spectra(0))
    full = small_classifier(augment=1, **options).fit(spectra(0))
    assert weakened.setup_.warp_share < 0.1
    assert full.setup_.warp_share == 1
    assert weakened.score(spectra(1)) == 1
    assert full.history_["loss"][-1] > 2 * weakened.history_["loss"][-1]
    assert small_classifier(epochs=1).fit(two_patterns(40)).setup_.warp_share == 1


def test_real_spectra_that_are_nearly_alike_are_told_apart(ucr):
    wine = load(ucr / "Wine.zip").train
    classifier = small_classifier(size=32, epochs=150).fit(wine[::2])
    assert classifier.setup_.center_images
    assert classifier.score(wine[1::2]) > 0.75


@pytest.mark.parametrize("options", [{}, {"norm": "l1", "normalize": False}], ids=str)
def test_the_network_gets_the_textbook_images(options):
    split = two_patterns(8, 40)
    classifier = small_classifier(recipe="paper", size=12, **options).fit(split)
    seen = []
    network = classifier.network_.network
    network.register_forward_pre_hook(lambda network, inputs: seen.append(inputs[0]))
    classifier.predict(split)
    oracle.assert_matches(seen[0], torch.from_numpy(split.X), 12, **options)


@pytest.mark.parametrize("has_instructions", [True, False])
def test_training_is_in_bfloat16_where_the_cpu_has_it(has_instructions, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_instructions})
    dtypes = []

    def record(layer, inputs, output):
        if isinstance(layer, torch.nn.Conv2d):
            dtypes.append(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(record):
        small_classifier(view="whole").fit(motions(8, 32)).predict(motions(8, 32))
    assert dtypes[0] == (torch.bfloat16 if has_instructions else torch.float32)
    assert dtypes[-1] == torch.float32


def test_a_backbone_s_gradients_are_right_on_feature_maps_of_one_pixel():
    """With one pixel to see, a 3 × 3 kernel's outer weights meet only padding, and stay put."""
    options = {"network": "test_resnet", "pretrained": False, "weight_decay": 0, "view": "whole"}
    kernels = []
    for epochs in (1, 3):
        classifier = small_classifier(epochs=epochs, **options).fit(motions(8, 32))
        kernels.append(classifier.network_.network[0].layer4[0].conv1.weight)
    assert torch.equal(kernels[0][..., 0, :], kernels[1][..., 0, :])
    assert not torch.equal(kernels[0][..., 1, 1], kernels[1][..., 1, 1])


def by_level(noise, kinds):
    return noise + kinds - 1


def by_amplitude(noise, kinds):
    return noise * np.array([1e-3, 2e-3, 1])[kinds] + 101325


def by_distance_from_zero(noise, kinds):
    return noise + np.array([0, 3, 9])[kinds] * np.sign(noise[:, :1])


def by_constant(noise, kinds):
    return 0 * noise + kinds


def by_switching(noise, kinds):
    return (np.arange(64) // np.array([32, 32, 16])[kinds] + kinds) % 2.0


def by_shape(noise, kinds):
    """Waves, under levels and amplitudes that mean nothing."""
    count = len(noise)
    draw = np.random.default_rng(count)
    turns = np.linspace(0, 1, 64) * (1 + kinds) + draw.random((count, 1))
    shapes = np.sin(2 * np.pi * turns) + 0.3 * noise
    return shapes * 10 ** draw.uniform(-2, 2, (count, 1)) + draw.normal(0, 100, (count, 1))


@pytest.mark.parametrize(
    ("make", "size", "epochs"),
    [
        (by_level, 16, 30),
        (by_amplitude, 16, 30),
        (by_distance_from_zero, 8, None),
        (by_constant, 16, 30),
        (by_switching, 16, 30),
        (by_shape, 16, 30),
    ],
)
def test_defaults_see_level_amplitude_and_shape_despite_an_outlier(make, size, epochs):
    def labelled(count, seed):
        y = np.arange(count) % 3
        noise = np.random.default_rng(seed).normal(size=(count, 64))
        return make(noise, y[:, None]), y

    X, y = labelled(60, seed=0)
    X[0, 7] = -8765
    classifier = small_classifier(size=size, epochs=epochs).fit(X, y)
    assert classifier.score(*labelled(150, seed=1)) >= 0.9


@pytest.mark.parametrize("network", ["cnn", "inception-time"])
def test_a_series_result_does_not_depend_on_the_rest_of_its_batch(network):
    lengths = [32, 1, 2, 9, 20, 31]
    series = [x[:, :length].copy() for x, length in zip(motions(6, 32).X, lengths, strict=True)]
    series[4][1, 3:6] = np.nan
    classifier = small_classifier(network=network).fit(series, [0, 0, 1, 1, 1, 2])
    alone = np.concatenate([classifier.predict_proba([one]) for one in series])
    np.testing.assert_allclose(classifier.predict_proba(series), alone, atol=1e-5)


@pytest.mark.parametrize(
    ("class_weight", "rare_share"), [(None, 0.1), ("balanced", 0.5), ({"rare": 81}, 0.9)], ids=str
)
def test_class_weights_move_the_doubtful_series(class_weight, rare_share):
    X = np.zeros((40, 16))
    y = np.array(["common"] * 36 + ["rare"] * 4)
    classifier = small_classifier(
        class_weight=class_weight, epochs=60, learning_rate=0.01, batch_size=40
    )
    with_label_smoothing = 0.05 + 0.9 * rare_share
    found = classifier.fit(X, y).predict_proba(X[:1])[0, 1]
    assert found == pytest.approx(with_label_smoothing, abs=0.06)


def test_learned_weights_favour_the_channel_that_matters(fitted):
    split = two_patterns(128, 32)
    X = np.concatenate([np.random.default_rng(0).normal(size=split.shape), split.X], axis=1)
    classifier = small_classifier(size=16, epochs=20, weigh_channels=True).fit(X, split.y)
    weights = classifier.channel_weights_
    assert weights.shape == (2, 3)
    assert weights.sum() == pytest.approx(1)
    assert weights[1].sum() > weights[0].sum()
    assert list(classifier.run_summary().metrics["channel_weights"]) == classifier.channels_
    assert fitted.channel_weights_ is None


def test_a_validation_set_is_scored_and_changes_nothing(fitted):
    new = motions(20, 32, seed=1)
    watched = small_classifier(epochs=10)
    watched.fit(motions(64, 32), validation=new.with_channels(["z", "y", "x"]))
    np.testing.assert_array_equal(watched.predict_proba(new), fitted.predict_proba(new))
    assert watched.history_["validation_accuracy"][-1] == pytest.approx(fitted.score(new))


def test_another_seed_gives_another_model(fitted):
    split = motions(64, 32)
    other = small_classifier(epochs=10, random_state=1).fit(split)
    assert not np.array_equal(other.predict_proba(split), fitted.predict_proba(split))


def global_state():
    _, numpy_keys, numpy_position, *_ = np.random.get_state()
    return [
        torch.get_rng_state().tolist(),
        numpy_keys.tolist(),
        numpy_position,
        random.getstate(),
        torch.backends.cudnn.benchmark,
        torch.backends.cuda.cudnn_sdp_enabled(),
        torch.get_num_threads(),
        dict(os.environ),
        signal.getsignal(signal.SIGINT),
        logging.root.manager.disable,
    ]


def test_fit_leaves_no_trace(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    small_classifier().fit(motions(8, 32))  # does the imports
    before = global_state()
    with warnings.catch_warnings(action="error"), torch.no_grad():
        classifier = small_classifier(network="cnn-mha", random_state=None).fit(motions(8, 32))
        classifier.explain(motions(2, 32))
    assert global_state() == before
    assert capfd.readouterr() == ("", "")
    assert not any(tmp_path.iterdir())


def test_a_resumed_run_ends_as_an_unbroken_one(fitted, tmp_path):
    path = tmp_path / "run.ckpt"
    split = motions(64, 32)
    classifier = small_classifier(epochs=10)
    with interrupted_after(5):
        classifier.fit(split, checkpoint=path)
    assert not hasattr(classifier, "classes_")
    assert FusionModule.load_from_checkpoint(path, weights_only=True).model.config == fitted.setup_

    other_runs = [
        (small_classifier(epochs=11), split),
        (small_classifier(epochs=10, learning_rate=0.1), split),
        (classifier, motions(64, 32, seed=1)),
    ]
    for other, data in other_runs:
        with pytest.raises(ValueError, match="other data or settings"):
            other.fit(data, checkpoint=path)

    train_step = Trainer.train_step
    with mock.patch.object(Trainer, "train_step", autospec=True, side_effect=train_step) as spy:
        classifier.fit(split, checkpoint=path)
    assert spy.call_count == 15
    assert not any(tmp_path.iterdir())
    weights = classifier.network_.state_dict()
    torch.testing.assert_close(weights, fitted.network_.state_dict(), rtol=0, atol=0)
    np.testing.assert_array_equal(classifier.history_["loss"], fitted.history_["loss"])


def test_a_damaged_checkpoint_says_so(tmp_path):
    path = tmp_path / "run.ckpt"
    with interrupted_after(1):
        small_classifier().fit(motions(64, 32), checkpoint=path)
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(ValueError, match="damaged"):
        small_classifier().fit(motions(64, 32), checkpoint=path)


def test_overlapping_windows_are_never_all_built(tmp_path):
    path = tmp_path / "recording.npz"
    np.savez(path, X=np.random.default_rng(0).normal(size=(6000, 1)), y=np.arange(6000) // 3000)
    windows = load(path, window=3000, step=1).train
    small_classifier().fit(windows[::1000])  # does the imports
    with mock.patch("fusiongaf.data.dataset._CHUNK_VALUES", 1 << 16):
        tracemalloc.start()
        classifier = small_classifier(epochs=1, augment=False).fit(windows)
        found = classifier.predict_proba(windows[:100])
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak_bytes < 8 * np.prod(windows.shape) / 10
    np.testing.assert_allclose(found, classifier.predict_proba(windows[:100].X), atol=1e-6)
    with pytest.raises(ValueError, match="window=3000"):
        classifier.predict(load(path, window=100).train)


def test_channels_go_by_name(fitted):
    new = motions(12, 32, seed=1)
    reordered = new.with_channels(["z", "x", "y"])
    np.testing.assert_array_equal(fitted.predict_proba(reordered), fitted.predict_proba(new.X))
    extra = Split(np.concatenate([new.X, new.X[:, :1]], axis=1), channels=["x", "y", "z", "t"])
    mistakes = [
        (new.with_channels(["x", "y"]), "missing: z"),
        (extra, "surplus: t"),
        (extra.X, "takes 3 channel.* have 4"),
        (new.X.transpose(0, 2, 1), "time last"),
    ]
    for series, message in mistakes:
        with pytest.raises(ValueError, match=message):
            fitted.predict(series)


def test_divergence_is_an_error_that_spares_the_earlier_model():
    split = motions(16, 32)
    classifier = small_classifier().fit(split)
    before = classifier.predict_proba(split)
    with pytest.raises(FloatingPointError, match="not finite"):
        classifier.set_params(learning_rate=1e30).fit(two_patterns(16, 32))
    np.testing.assert_array_equal(classifier.predict_proba(split), before)


@pytest.mark.parametrize(
    ("network", "first_advice"), [("cnn", "a smaller size"), ("cnn-mha", "network='cnn'")]
)
def test_a_long_run_says_so_at_the_start(network, first_advice):
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises(UserWarning, match=f"will take about.*choices: {first_advice}"),
    ):
        small_classifier(epochs=10_000_000).set_params(network=network).fit(motions(8, 32))


@pytest.mark.parametrize(
    "options",
    [
        {"recipe": "fast"},
        {"epochs": 0},
        {"batch_size": 1},
        {"size": 8.5},
        {"device": "tpu"},
        {"device": "cuda:99"},
        {"class_weight": {"jog": 2}},
        {"augment": -1},
        {"fields": ("gaf",)},
        {"strategy": "median"},
        {"random_state": -1},
        {"dimension": 9, "time_delay": 9},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        small_classifier(**options).fit(motions(8, 32))


def test_real_series_too_short_for_the_usual_embedding(ucr):
    data = load(ucr.parent / "uea" / "PenDigits.zip")
    assert small_classifier(epochs=5).fit(data.train[:1500]).score(data.test[:500]) > 0.85
