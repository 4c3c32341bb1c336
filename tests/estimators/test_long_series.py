from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import timm
from safetensors.torch import save_file
from scipy.signal import hilbert

from fusiongaf import FusionModule, load, load_model
from fusiongaf.data import Split, bearings
from fusiongaf.estimators.view_selection import ViewSelector, _hold_out_a_third
from tests.training.helpers import interrupted_after, small_classifier


def bumps(count, seed):
    """Smooth series, whose class is where a bump lies. No crop can tell that."""
    random = np.random.default_rng(seed)
    y = np.arange(count) % 2
    centers = 300 + 400 * y + random.normal(0, 20, count)
    X = np.exp(-(((np.arange(1024) - centers[:, None]) / 150) ** 2))
    return Split((X + random.normal(0, 0.02, X.shape))[:, None], y)


def glitches(count, length, seed):
    """Noisy waves. Those of class 1 jump for four samples, at any place."""
    random = np.random.default_rng(seed)
    y = np.arange(count) % 2
    phases = np.linspace(0, 20, length) + random.uniform(0, 7, (count, 1))
    X = np.sin(phases) + random.normal(0, 0.1, (count, length))
    for row in np.flatnonzero(y):
        start = random.integers(length - 4)
        X[row, start : start + 4] += 1
    return Split(X[:, None], y)


def tones(seed):
    random = np.random.default_rng(seed)
    y = np.arange(48) % 2
    phases = np.cumsum(random.normal(0.5 + 0.4 * y[:, None], 0.1, (48, 1024)), axis=1)
    return Split(np.sin(phases + random.uniform(0, 7, (48, 1)))[:, None], y)


def tried_views(model):
    return [row["view"] for row in model.view_scores_]


def test_bearings_are_told_apart_by_their_envelope_at_another_speed(tmp_path):
    model = small_classifier(size=20, epochs=30).fit(bearings(96, 1000))
    slower = bearings(80, 1000, speed=0.96, seed=1)
    assert model.setup_.view == "envelope"
    assert model.score(slower) >= 0.9
    assert set(tried_views(model)) == {"whole", "crops", "envelope"}
    assert "view='envelope'" in model.run_summary().notes[0]
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert loaded.setup_ == model.setup_
    assert loaded.view_scores_ == model.view_scores_
    np.testing.assert_array_equal(loaded.predict_proba(slower), model.predict_proba(slower))


def test_a_short_glitch_is_found_wherever_it_lies():
    model = small_classifier(size=12, epochs=25).fit(glitches(96, 300, seed=0))
    assert model.score(glitches(100, 300, seed=1)) >= 0.9


def test_tones_are_told_apart_by_their_crops():
    model = small_classifier(view="crops", epochs=30, levels=False).fit(tones(0))
    assert model.score(tones(1)) == 1


def test_series_that_one_image_holds_cost_no_trial_and_get_the_whole_view_s_model():
    chosen = small_classifier(view="auto").fit(bumps(24, 0))
    given = small_classifier(view="whole").fit(bumps(24, 0))
    assert chosen.view_scores_ == []
    new = bumps(8, 1)
    np.testing.assert_array_equal(chosen.predict_proba(new), given.predict_proba(new))


@pytest.mark.parametrize(
    "options", [{"recipe": "paper"}, {"dimension": 3, "time_delay": 100}], ids=str
)
def test_the_paper_s_recipe_and_an_embedding_that_no_crop_holds_take_the_whole_series(options):
    model = small_classifier(epochs=1, **options).fit(tones(0))
    assert model.setup_.view == "whole"
    assert model.view_scores_ == []


@pytest.mark.parametrize(("split", "view"), [(bumps(24, 0), "whole"), (tones(0), "envelope")])
def test_where_no_trial_beats_chance_the_signal_decides(split, view):
    shuffled = replace(split, y=np.random.default_rng(0).permutation(split.y))
    for seed in range(2):
        model = small_classifier(crop=64, epochs=1, random_state=seed).fit(shuffled)
        assert model.setup_.view == view


@pytest.mark.parametrize(("groups_in_a_class", "shares_groups"), [(3, True), (6, False)])
def test_whole_groups_are_held_out_only_if_each_class_has_many(groups_in_a_class, shares_groups):
    groups = np.arange(72) * 2 * groups_in_a_class // 72
    split = Split(np.zeros((72, 1, 8)), y=groups % 2, groups=groups)
    train, held_out = _hold_out_a_third(split, seed=0)
    assert bool(set(groups[train]) & set(groups[held_out])) == shares_groups


@pytest.mark.parametrize(
    ("gains", "keeps_levels"), [([1, 2, 4, 8, 16, 32], False), ([1, 8, 1.1, 9, 1.2, 10], True)]
)
def test_levels_are_dropped_if_they_only_name_the_recording(gains, keeps_levels, tmp_path):
    split = tones(0)
    groups = np.arange(48) % 6  # the even ones are of class 0
    X = split.X[..., :200] + np.random.default_rng(0).normal(0, 0.01, (48, 1, 200))
    X = (X - X.mean(axis=2, keepdims=True) + 1) * np.array(gains)[groups, None, None]
    recordings = Split(X, split.y, groups=groups)
    model = small_classifier(view="crops", epochs=20)
    with interrupted_after(1):
        model.fit(recordings, checkpoint=tmp_path / "run.ckpt")
    model.fit(recordings, checkpoint=tmp_path / "run.ckpt")
    assert model.setup_.levels == keeps_levels


def test_a_backbone_s_local_weights_are_not_asked_of_the_trials(tmp_path):
    weights = tmp_path / "weights.safetensors"
    save_file(timm.create_model("test_resnet").state_dict(), weights)
    model = small_classifier(network="test_resnet", pretrained=weights, crop=64, epochs=1)
    model.fit(bearings(8, 128))
    assert model.setup_.network == "test_resnet"
    assert len(model.view_scores_) == 3


def test_a_vote_takes_windows_of_any_length_that_holds_a_crop(tmp_path):
    def windows(length):
        return load(tmp_path / "recording.npy", window=length).train

    np.save(tmp_path / "recording.npy", bearings(1, 1024).X[0, 0])
    model = small_classifier(view="crops", crop=64).fit(windows(256), [0, 1, 0, 1])
    assert len(model.predict(windows(100))) == 10
    with pytest.raises(ValueError, match="window=256"):
        model.predict(windows(63))


@pytest.mark.parametrize("view", ["crops", "envelope"])
def test_a_vote_depends_on_its_series_alone_and_can_be_explained(view):
    lengths = (300, 20, 170, 300, 64, 250, 300, 900)
    series = [x[0, :length] for x, length in zip(bearings(8, 900).X, lengths, strict=True)]
    series[3] = np.ones(300)
    model = small_classifier(view=view, crop=64).fit(series, np.arange(8) % 2)
    alone = np.concatenate([model.predict_proba([x]) for x in series])
    np.testing.assert_allclose(model.predict_proba(series), alone, atol=1e-5)
    np.testing.assert_allclose(np.nansum(model.explain(series[:3]), (1, 2)), 1, atol=1e-5)
    assert np.isfinite(model.explain(series[3:4])).all()


@pytest.mark.parametrize(
    "groups", [None, np.zeros(8), np.arange(8) % 4], ids=["none", "one", "one for each class"]
)
@pytest.mark.parametrize("count", [4, 8])
def test_a_view_is_chosen_however_few_the_series_or_groups(groups, count):
    split = replace(bearings(8, 128), groups=groups)[:count]
    model = small_classifier(crop=64, epochs=1).fit(split)
    assert [row["crop"] for row in model.view_scores_] == [None, 64, 64]


def test_a_resumed_run_keeps_its_choice_and_refuses_another_request(tmp_path):
    split = bearings(16, 128)
    path = tmp_path / "run.ckpt"
    unbroken = small_classifier(view="envelope").fit(split)
    with interrupted_after(1):
        small_classifier(view="envelope").fit(split, checkpoint=path)
    module = FusionModule.load_from_checkpoint(path, weights_only=True)
    assert module.model.config == unbroken.setup_
    with mock.patch.object(ViewSelector, "select", side_effect=AssertionError):
        with pytest.raises(ValueError, match="other data or settings"):
            small_classifier(view="crops").fit(split, checkpoint=path)
        resumed = small_classifier(view="envelope").fit(split, checkpoint=path)
    assert resumed.view_scores_ == unbroken.view_scores_
    np.testing.assert_array_equal(resumed.predict_proba(split), unbroken.predict_proba(split))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "spectrum"}, "view must be"),
        ({"view": "whole", "crop": 32}, "needs view"),
        ({"view": "crops", "crop": 200}, "longer than a typical series"),
        ({"crop": 200}, "longer than a typical series"),
        ({"crop": 2.5}, "crop must be a whole number"),
        ({"votes": 0}, "votes must be"),
    ],
    ids=str,
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        small_classifier(**options).fit(bumps(4, 0).X[..., :128], [0, 1, 0, 1])


def test_each_fault_rings_at_its_textbook_rate():
    faulty = bearings(4, 48_000, speed=0.9).X[1:, 0]
    envelopes = abs(hilbert(np.diff(faulty, prepend=0)))
    spectra = abs(np.fft.rfft(envelopes))
    hertz = np.fft.rfftfreq(48_000, 1 / 12_000)
    band = (hertz > 70) & (hertz < 170)
    impacts_per_turn = hertz[band][spectra[:, band].argmax(1)] / 27
    np.testing.assert_allclose(impacts_per_turn, [3.585, 5.415, 4.713], rtol=0.015)
