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

from fusiongaf import Dataset, FusionClassifier, FusionModule, Split, load
from fusiongaf.data import motions, two_patterns
from fusiongaf.data.options import Options
from fusiongaf.data.windowing import Coded, cut
from fusiongaf.training import loop
from tests.imaging import oracle


def small(**options):
    defaults = {"network": "cnn", "size": 8, "epochs": 3, "random_state": 0, "device": "cpu"}
    return FusionClassifier(**defaults | options)


@pytest.fixture(scope="module")
def fitted():
    return small(epochs=10).fit(motions(64, 32))


@parametrize_with_checks([small(size=4, epochs=8, batch_size=100, learning_rate=0.01)])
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
    classifier = small(**{"epochs": 12, "batch_size": 16, "levels": False} | options).fit(motions(64, 32))
    assert classifier.score(motions(40, 32, seed=1)) >= 0.85


def test_a_newcomer_s_arguments_work_or_say_what_would(fitted):
    split = motions(8, 32)
    assert fitted.score(Dataset(split)) == fitted.score(split)
    for X, advice in ((Dataset(split, split), r"\.train or"), (None, "hold_out"), ("new.csv", "fusiongaf.load")):
        with pytest.raises(ValueError, match=advice):
            fitted.predict(X)


def test_the_warp_is_weakened_where_it_would_drown_the_classes():
    def spectra(seed):
        y, random = np.arange(40) % 2, np.random.default_rng(seed)
        peaks = np.sin(np.linspace(0, 12, 100) + 0.08 * y[:, None]) + random.normal(0, 0.005, (40, 100))
        return Split(peaks[:, None], y)

    weakened, full = (small(size=16, epochs=40, augment=augment, levels=False).fit(spectra(0)) for augment in (None, 1))
    assert weakened.setup_.warp_share < 0.1 and full.setup_.warp_share == 1
    assert weakened.score(spectra(1)) == 1 and full.history_["loss"][-1] > 2 * weakened.history_["loss"][-1]
    assert small(epochs=1).fit(two_patterns(40)).setup_.warp_share == 1


def test_the_network_gets_the_textbook_images():
    split = two_patterns(8, 40)
    classifier, seen = small(recipe="paper", size=12).fit(split), []
    classifier.network_.network.register_forward_pre_hook(lambda network, inputs: seen.append(inputs[0]))
    classifier.predict(split)
    oracle.assert_matches(seen[0], torch.from_numpy(split.X), 12)


def noise(count, seed):
    return np.random.default_rng(seed).normal(size=(count, 64)), np.arange(count)[:, None] % 3


def waves(count, seed):
    """Shapes, under levels and amplitudes that mean nothing."""
    (wobble, kinds), draw = noise(count, seed), np.random.default_rng(seed)
    shapes = np.sin(2 * np.pi * (np.linspace(0, 1, 64) * (1 + kinds) + draw.random((count, 1)))) + 0.3 * wobble
    return shapes * 10 ** draw.uniform(-2, 2, (count, 1)) + draw.normal(0, 100, (count, 1))


@pytest.mark.parametrize(
    "make",
    [
        lambda x, kinds: x + kinds - 1,
        lambda x, kinds: x * np.array([1e-3, 2e-3, 1])[kinds] + 101325,
        lambda x, kinds: x + np.array([0, 3, 9])[kinds] * np.sign(x[:, :1]),
        lambda x, kinds: 0 * x + kinds,
        lambda x, kinds: (np.arange(64) // np.array([32, 32, 16])[kinds] + kinds) % 2.0,
        lambda x, kinds: waves(len(x), len(x)),
    ],
    ids=["level", "amplitude", "either side", "constant", "switch", "shape"],
)
def test_defaults_see_level_amplitude_and_shape_despite_a_stray_value(make):
    (x, kinds), (new, new_kinds) = noise(60, 0), noise(150, 1)
    X = make(x, kinds)
    X[0, 7] = -9999
    assert small(size=16, epochs=30).fit(X, kinds[:, 0]).score(make(new, new_kinds), new_kinds[:, 0]) >= 0.9


@pytest.mark.parametrize("network", ["cnn", "inception-time"])
def test_a_series_result_does_not_depend_on_its_company(network):
    series = [row[:, :length].copy() for row, length in zip(motions(6, 32).X, [32, 1, 2, 9, 20, 31], strict=True)]
    series[4][1, 3:6] = np.nan
    classifier = small(network=network).fit(series, [0, 0, 1, 1, 1, 2])
    alone = np.concatenate([classifier.predict_proba([one]) for one in series])
    np.testing.assert_allclose(classifier.predict_proba(series), alone, atol=1e-5)


def test_class_weights_move_the_doubtful_series():
    X, y = np.zeros((40, 16)), np.array(["common"] * 36 + ["rare"] * 4)
    weights = (None, "balanced", {"rare": 81})
    rare = [
        small(class_weight=weight, epochs=60, learning_rate=0.01, batch_size=40).fit(X, y).predict_proba(X[:1])[0, 1]
        for weight in weights
    ]
    np.testing.assert_allclose(rare, 0.05 + 0.9 * np.array([0.1, 0.5, 0.9]), atol=0.06)  # with label smoothing


def test_learned_weights_favour_the_channel_that_matters(fitted):
    split = two_patterns(128, 32)
    X = np.concatenate([np.random.default_rng(0).normal(size=split.shape), split.X], axis=1)
    weights = small(size=16, epochs=20, weigh_channels=True).fit(X, split.y).channel_weights_
    assert weights.shape == (2, 3) and weights.sum() == pytest.approx(1)
    assert weights[1].sum() > weights[0].sum()
    assert fitted.channel_weights_ is None


def test_a_validation_set_is_scored_and_changes_nothing(fitted):
    new = motions(20, 32, seed=1)
    watched = small(epochs=10).fit(motions(64, 32), validation=new.with_channels(["z", "y", "x"]))
    np.testing.assert_array_equal(watched.predict_proba(new), fitted.predict_proba(new))
    assert watched.history_["validation_accuracy"][-1] == pytest.approx(fitted.score(new))
    assert not np.array_equal(
        small(epochs=10, random_state=1).fit(motions(64, 32)).predict_proba(new), fitted.predict_proba(new)
    )


def test_fit_leaves_no_trace(tmp_path, monkeypatch, capfd):
    def state():
        streams = (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            np.random.get_state()[2],
            random.getstate(),
        )
        flags = torch.backends.cudnn.benchmark, torch.backends.cuda.cudnn_sdp_enabled(), torch.get_num_threads()
        return streams, flags, dict(os.environ), signal.getsignal(signal.SIGINT), logging.root.manager.disable

    monkeypatch.chdir(tmp_path)
    small().fit(motions(8, 32))  # imports
    before = state()
    with warnings.catch_warnings(action="error"), torch.no_grad():
        small(network="cnn-mha", random_state=None).fit(motions(8, 32)).explain(motions(2, 32))
    assert state() == before
    assert capfd.readouterr() == ("", "") and not any(tmp_path.iterdir())


def interrupted(classifier, path, split):
    """Stops in the middle of the third epoch."""
    with (
        mock.patch.object(loop, "_SAVE_EVERY", -1e9),
        mock.patch.object(loop.Fit, "_validate", side_effect=[None] * 5 + [KeyboardInterrupt]),
        pytest.raises(KeyboardInterrupt),
    ):
        classifier.fit(split, checkpoint=path)


def test_a_resumed_run_ends_as_an_unbroken_one(fitted, tmp_path):
    path, classifier, split = tmp_path / "run.ckpt", small(epochs=10), motions(64, 32)
    interrupted(classifier, path, split)
    assert not hasattr(classifier, "classes_")
    assert FusionModule.load_from_checkpoint(path, weights_only=True).model.setup == fitted.setup_
    for other, data in ((small(epochs=11), split), (classifier, motions(64, 32, seed=1))):
        with pytest.raises(ValueError, match="other data or settings"):
            other.fit(data, checkpoint=path)
    with mock.patch.object(loop.Fit, "step", autospec=True, side_effect=loop.Fit.step) as step:
        classifier.fit(split, checkpoint=path)
    assert step.call_count == 15 and not any(tmp_path.iterdir())
    torch.testing.assert_close(classifier.network_.state_dict(), fitted.network_.state_dict(), rtol=0, atol=0)
    np.testing.assert_array_equal(classifier.history_["loss"], fitted.history_["loss"])


def test_a_damaged_checkpoint_says_so(tmp_path):
    path = tmp_path / "run.ckpt"
    interrupted(small(), path, motions(64, 32))
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(ValueError, match="damaged"):
        small().fit(motions(64, 32), checkpoint=path)


def test_overlapping_windows_are_never_all_built():
    values = np.random.default_rng(0).normal(size=(6000, 1))
    windows = cut(values, Options(window=3000, step=1), Coded.of(np.arange(6000) // 3000))
    small().fit(windows[::1000])  # imports
    with mock.patch("fusiongaf.data.dataset._CHUNK_VALUES", 1 << 16):
        tracemalloc.start()
        classifier = small(epochs=1, augment=False).fit(windows)
        found, peak = classifier.predict_proba(windows[:100]), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 8 * np.prod(windows.shape) / 10
    np.testing.assert_allclose(found, classifier.predict_proba(windows[:100].X), atol=1e-6)
    with pytest.raises(ValueError, match="window=3000"):
        classifier.predict(cut(values, Options(window=100)))


def test_channels_go_by_name(fitted):
    new = motions(12, 32, seed=1)
    np.testing.assert_array_equal(fitted.predict_proba(new.with_channels(["z", "x", "y"])), fitted.predict_proba(new.X))
    extra = Split(np.concatenate([new.X, new.X[:, :1]], axis=1), channels=["x", "y", "z", "t"])
    for series, message in (
        (new.with_channels(["x", "y"]), "missing: z"),
        (extra, "surplus: t"),
        (extra.X, "takes 3 channel.* have 4"),
        (new.X.transpose(0, 2, 1), "time last"),
    ):
        with pytest.raises(ValueError, match=message):
            fitted.predict(series)


def test_divergence_is_loud_and_spares_the_earlier_model():
    split = motions(16, 32)
    classifier = small().fit(split)
    before = classifier.predict_proba(split)
    with pytest.raises(FloatingPointError, match="not finite"):
        classifier.set_params(learning_rate=1e30).fit(two_patterns(16, 32))
    np.testing.assert_array_equal(classifier.predict_proba(split), before)


def test_a_long_run_says_so_at_the_start():
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match=r"will take about.*network='cnn'"):
        small(epochs=10_000_000).fit(motions(8, 32))


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"recipe": "fast"},
            {"epochs": 0},
            {"batch_size": 1},
            {"size": 8.5},
            {"device": "tpu"},
            {"device": "cuda:99"},
        ),
        *({"class_weight": {"jog": 2}}, {"augment": -1}, {"fields": ("gaf",)}, {"random_state": -1}),
        {"dimension": 9, "time_delay": 9},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        small(**options).fit(motions(8, 32))


def test_real_series_too_short_for_the_usual_embedding(ucr):
    data = load(ucr.parent / "uea" / "PenDigits.zip")
    assert small(epochs=5).fit(data.train[:1500]).score(data.test[:500]) > 0.85
