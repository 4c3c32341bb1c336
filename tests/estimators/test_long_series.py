from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from fusiongaf import FusionClassifier, FusionModule, load, load_model
from fusiongaf.data import Split, bearings
from fusiongaf.estimators.audition import Audition
from fusiongaf.training import loop


def small(**options):
    return FusionClassifier(**{"network": "cnn", "size": 8, "epochs": 2, "random_state": 0, "device": "cpu"} | options)


def bumps(count, seed):
    """Smooth series, whose class is where a bump lies: no crop can tell."""
    y, random = np.arange(count) % 2, np.random.default_rng(seed)
    centres = 300 + 400 * y + random.normal(0, 20, count)
    X = np.exp(-(((np.arange(1024) - centres[:, None]) / 150) ** 2)) + random.normal(0, 0.02, (count, 1024))
    return Split(X[:, None], y)


def test_bearings_are_told_apart_by_their_envelope_at_another_speed(tmp_path):
    model, slower = small(size=20, epochs=30).fit(bearings(96, 2048)), bearings(80, 2048, speed=0.96, seed=1)
    assert model.setup_.view == "envelope" and model.score(slower) >= 0.9
    assert {row["view"] for row in model.view_scores_} == {"whole", "crops", "envelope"}
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert (loaded.setup_, loaded.view_scores_) == (model.setup_, model.view_scores_)
    np.testing.assert_array_equal(loaded.predict_proba(slower), model.predict_proba(slower))


def test_tones_are_told_apart_by_their_crops():
    def tones(seed):
        y, random = np.arange(48) % 2, np.random.default_rng(seed)
        phases = np.cumsum(random.normal(0.5 + 0.4 * y[:, None], 0.1, (48, 1024)), axis=1)
        return Split(np.sin(phases + random.uniform(0, 7, (48, 1)))[:, None], y)

    assert small(view="crops", epochs=30, levels=False).fit(tones(0)).score(tones(1)) == 1


def test_series_that_one_image_holds_get_the_same_model_as_with_no_choice():
    chosen, told = (small(view=view, epochs=30).fit(bumps(24, 0)) for view in ("auto", "whole"))
    assert [row["view"] for row in chosen.view_scores_] == ["whole"] and told.view_scores_ == []
    np.testing.assert_array_equal(chosen.predict_proba(bumps(8, 1)), told.predict_proba(bumps(8, 1)))


@pytest.mark.parametrize(("length", "options"), [(1023, {}), (1024, {"recipe": "paper"})])
def test_short_series_and_the_paper_s_recipe_have_no_choice(length, options):
    model = small(**options).fit(bearings(8, length))
    assert (model.setup_.view, model.view_scores_) == ("whole", [])


def test_an_embedding_that_no_crop_holds_leaves_the_whole_series():
    assert [row["view"] for row in small(dimension=3, time_delay=100).fit(bearings(8, 1024)).view_scores_] == ["whole"]


def test_a_backbone_s_local_weights_are_not_asked_of_the_trials(tmp_path):
    import timm
    from safetensors.torch import save_file

    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "weights.safetensors")
    model = small(network="test_resnet", pretrained=tmp_path / "weights.safetensors", crop=64).fit(bearings(8, 128))
    assert model.setup_.network == "test_resnet" and len(model.view_scores_) == 3


def test_a_vote_takes_windows_of_any_length_that_holds_a_crop(tmp_path):
    np.save(tmp_path / "recording.npy", bearings(1, 1024).X[0, 0])
    cut = lambda window: load(tmp_path / "recording.npy", window=window).train  # noqa: E731
    model = small(view="crops", crop=64).fit(cut(256), [0, 1, 0, 1])
    assert len(model.predict(cut(100))) == 10
    with pytest.raises(ValueError, match="window=256"):
        model.predict(cut(63))


@pytest.mark.parametrize("view", ["crops", "envelope"])
def test_a_vote_depends_on_its_series_alone_and_can_be_explained(view):
    X = bearings(8, 300).X
    series = [x[0, :length] for x, length in zip(X, (300, 20, 170, 300, 64, 250, 300, 300), strict=True)]
    series[3] = np.ones(300)
    model = small(view=view, crop=64).fit(series, np.arange(8) % 2)
    alone = np.concatenate([model.predict_proba([x]) for x in series])
    np.testing.assert_allclose(model.predict_proba(series), alone, atol=1e-5)
    np.testing.assert_allclose(np.nansum(model.explain(series[:3]), (1, 2)), 1, atol=1e-5)
    assert np.isfinite(model.explain(series[3:4])).all()


@pytest.mark.parametrize("groups", [None, np.zeros(8), np.arange(8) % 4], ids=["none", "one", "one for each class"])
@pytest.mark.parametrize("count", [4, 8])
def test_a_view_is_chosen_however_few_the_series_or_groups(groups, count):
    split = replace(bearings(8, 128), groups=groups)[:count]
    assert [row["crop"] for row in small(crop=64, epochs=1).fit(split).view_scores_] == [None, 64, 64]


def test_a_resumed_run_keeps_its_choice_and_refuses_another_request(tmp_path, monkeypatch):
    split, path = bearings(16, 128), tmp_path / "run.ckpt"
    unbroken, save = small(view="envelope", epochs=4).fit(split), loop.Fit._save

    def save_and_stop(fit, path):
        save(fit, path)
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_SAVE_EVERY", -1)
    with mock.patch.object(loop.Fit, "_save", save_and_stop), pytest.raises(KeyboardInterrupt):
        small(view="envelope", epochs=4).fit(split, checkpoint=path)
    assert FusionModule.load_from_checkpoint(path, weights_only=True).model.setup == unbroken.setup_
    with mock.patch.object(Audition, "choose", side_effect=AssertionError):
        with pytest.raises(ValueError, match="other data or settings"):
            small(view="crops", epochs=4).fit(split, checkpoint=path)
        resumed = small(view="envelope", epochs=4).fit(split, checkpoint=path)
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
        small(**options).fit(bumps(4, 0).X[..., :128], [0, 1, 0, 1])


def test_each_fault_rings_at_its_textbook_rate():
    from scipy.signal import hilbert

    split = bearings(4, 48_000, speed=0.9)
    spectra = abs(np.fft.rfft(abs(hilbert(np.diff(split.X[:, 0], prepend=0)))))
    hertz = np.fft.rfftfreq(48_000, 1 / 12_000)
    band = (hertz > 70) & (hertz < 170)
    np.testing.assert_allclose(hertz[band][spectra[1:, band].argmax(1)] / 27, [3.585, 5.415, 4.713], rtol=0.015)
