import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fusiongaf import CascadeForestClassifier, load, load_model
from fusiongaf.data import motions, two_patterns
from fusiongaf.estimators.saving import unpack
from fusiongaf.forest.cascade import Cascade
from fusiongaf.storage import read_model, write_model

FORMAT_1 = Path(__file__).parents[1] / "forest" / "format_1.safetensors"
"""Two layers of "rf", "rsf", "drcif" and "pf", of three trees each, fitted on motions(12, 16). Never regenerate it."""


def small(**options):
    return CascadeForestClassifier(**{"n_estimators": 10, "n_jobs": 1, "random_state": 0} | options)


def test_shuffled_labels_score_at_chance_at_every_layer():
    data = two_patterns(240, 24)
    shuffled = np.random.default_rng(0).permutation(data.y)
    model = small(n_estimators=15, max_layers=4, patience=None).fit(data.X, shuffled)
    assert model.forest_scores_.shape == (4, 4)
    # Chance is 0.25, give or take 0.028. Vectors that had seen their own series would make the next layer score 1.
    assert abs(np.append(model.forest_scores_, model.layer_scores_) - 0.25).max() < 0.09
    assert small(n_estimators=15).fit(data).layer_scores_[0] > 0.7


@pytest.mark.parametrize(
    ("scores", "options", "grown", "kept"),
    [
        ([5, 6, 6, 5, 9], {}, 4, 2),
        ([5, 4, 6, 5, 7, 7, 7, 9], {}, 7, 5),
        ([5, 4, 6], {"patience": 1}, 2, 1),
        ([5, 10, 10], {}, 2, 2),
        ([5, 6, 7, 8], {"max_layers": 3}, 3, 3),
        ([10, 4, 3, 2, 1], {"max_layers": 4, "patience": None}, 4, 4),
    ],
)
def test_growth_stops_and_is_cut_back_to_the_best_layer(monkeypatch, scores, options, grown, kept):
    def grow(self, series, labels, *_):
        for depth, right in enumerate(scores):
            self.layers.append(depth)
            yield np.eye(2)[np.where(np.arange(10) < right, labels, 1 - labels)][:, None]

    monkeypatch.setattr(Cascade, "grow", grow)
    model = small(**options).fit(np.zeros((10, 4)), np.arange(10) % 2)
    assert model.layer_scores_.tolist() == [score / 10 for score in scores[:grown]]
    assert model.n_layers_ == kept and model.cascade_.layers == list(range(kept))


@pytest.mark.parametrize(
    "options",
    [
        {"forests": ["rf", "crf", "rsf", "pf"]},
        {"forests": ["rsf", "rsf", "drcif", "drcif"]},
        {"forests": ["crf", "rsf", "drcif"]},
        {"append_series": False},
    ],
)
def test_variants_and_ablations(options, tmp_path):
    small(max_layers=2, patience=None, **options).fit(motions(40, 32)).save(tmp_path / "model")
    model, new = load_model(tmp_path / "model"), motions(40, 32, seed=1)
    vectors = model.transform(new).reshape(40, len(model.forests), 4)
    assert model.score(new) >= 0.85 and len(set(model.get_feature_names_out())) == vectors[0].size
    np.testing.assert_allclose(vectors.sum(axis=2), 1)
    np.testing.assert_allclose(vectors.mean(axis=1), model.predict_proba(new))
    assert (vectors[:, 0] != vectors[:, 1]).any()


def test_length_alone_can_part_classes():
    series = [np.zeros(length) for length in (20, 21, 22, 40, 41, 42) * 3]
    assert small().fit(series, [len(x) > 30 for x in series]).predict([np.zeros(19), np.zeros(50)]).tolist() == [0, 1]


def test_learns_a_real_set(ucr):
    data = load(ucr / "GunPoint.zip")
    assert small(n_estimators=50).fit(data.train).score(data.test) >= 0.95


@pytest.mark.parametrize(
    "options",
    [
        *({"forests": forests} for forests in ("rf", [], ["rf", "oak"], None)),
        *({name: 0} for name in ("n_estimators", "n_shapelets", "max_layers", "patience", "n_jobs")),
        {"n_estimators": 2.5},
    ],
)
def test_bad_arguments_are_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        small(**options).fit(motions(8, 16))


def test_progress_is_shown_only_when_asked(capsys):
    small().fit(motions(8, 16))
    assert "layer" not in "".join(capsys.readouterr())
    small(verbose=True, max_layers=2, patience=None).fit(motions(8, 16))
    shown = capsys.readouterr()
    assert not shown.out and "layer 2" in shown.err and "40/40" in shown.err and "out-of-bag accuracy" in shown.err


def test_a_file_of_format_1_predicts_as_it_did_and_needs_no_torch():
    code = (
        "import sys, fusiongaf, fusiongaf.data as data, fusiongaf.report.cascade;"
        f"model = fusiongaf.load_model({str(FORMAT_1)!r});"
        "votes = 12 * model.predict_proba(data.motions(3, 16, seed=1));"
        "print(*votes.round().astype(int).flat, 'torch' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed == "7 1 1 3 1 3 7 1 0 7 3 2 False\n"


@pytest.mark.parametrize("forest", ["0.0", "0.1", "0.2", "0.3", "1.0", "1.1"])
@pytest.mark.parametrize("value", [2**31 - 1, -(2**31)])
def test_every_index_that_is_out_of_range_is_refused(forest, value):
    settings, arrays = read_model(FORMAT_1)
    places = [("roots", 1), ("children", 0), ("children", -1)]
    places += [("tests", (0, column)) for column in range(arrays[f"{forest}.tests"].shape[1])]
    places += [("bank_lengths", 0)] * (len(arrays[f"{forest}.bank"]) > 0)
    for part, place in places:
        damaged = arrays[f"{forest}.{part}"].copy()
        damaged[place] = value
        with pytest.raises(ValueError, match=r"damaged: .* out of range"):
            unpack(settings, arrays | {f"{forest}.{part}": damaged})


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("0.1.children", lambda children: np.minimum(children, 0)),  # a loop
        ("0.1.children", lambda children: np.where(children > 0, len(children) - 1, children)),
        ("0.1.children", lambda children: children.astype(np.int64)),
        ("0.0.thresholds", lambda thresholds: thresholds + np.inf),
        ("0.2.thresholds", lambda thresholds: thresholds[:-1]),
        ("0.2.tests", lambda tests: tests[:, :4]),
        ("0.1.bank", lambda bank: bank[:, :4]),
        ("0.3.bank", lambda bank: bank[:1]),
        ("0.0.mixtures", lambda mixtures: mixtures[:, :1]),
    ],
)
def test_a_file_with_a_sound_checksum_and_broken_trees_is_refused(part, change, tmp_path):
    settings, arrays = read_model(FORMAT_1)
    write_model(tmp_path / "model", settings, arrays | {part: change(arrays[part])})
    with pytest.raises(ValueError, match="forest is damaged"):
        load_model(tmp_path / "model")
