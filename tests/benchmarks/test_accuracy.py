import csv
from unittest import mock

import numpy as np
import pytest

from benchmarks.accuracy import running as accuracy
from benchmarks.accuracy import tables as accuracy_report
from benchmarks.accuracy.plans import PRESETS, build, trials
from benchmarks.accuracy.ranks import cliques, plot_critical_difference, plot_duels
from fusiongaf import ShapeletForestClassifier
from fusiongaf.data import two_patterns


@pytest.fixture
def data(tmp_path):
    train, test = two_patterns(24, 32), two_patterns(20, 32, seed=1)
    np.savez(tmp_path / "set.npz", X_train=train.X, y_train=train.y, X_test=test.X, y_test=test.y)
    return str(tmp_path / "set.npz"), train, test


def test_runs_are_scored_kept_and_resumed_past_a_failure(data, tmp_path):
    (name, train, test), out, model = data, tmp_path / "new" / "results.csv", "shapelets,n_estimators=3"
    assert accuracy.run_all([(model, str(tmp_path / "absent.npz"), 0), (model, name, 0)], out, 1, 1) == 1
    with mock.patch.object(accuracy, "run", wraps=accuracy.run) as run:
        assert accuracy.run_all([(model, name, 0), (model, name, 1)], out, 1, 1) == 0
    assert [call.args[2] for call in run.call_args_list] == [1]
    scores = [ShapeletForestClassifier(3, random_state=seed).fit(train).score(test) for seed in (0, 1)]
    assert [float(row["accuracy"]) for row in csv.DictReader(out.read_text().splitlines())] == scores
    cell = f"{100 * np.mean(scores):.1f} ± {50 * np.ptp(scores):.1f}"
    assert accuracy_report.overview(out, [model], [name]).endswith(f"| Mean | {cell} |")
    assert accuracy_report.overview(out, [model], [name, "other"]).endswith("| Mean | not run |")


def test_every_preset_s_models_take_their_options():
    for model in {model for preset in PRESETS.values() for model in preset.models.values()}:
        classifier = build(model, 0, 1)
        if hasattr(classifier, "recipe"):
            assert classifier._settle(9, 2, 30).network == model.split(",")[0]
    assert build("cascade,forests=rf+pf,append_series=False", 0, 1).get_params()["forests"] == ("rf", "pf")


def test_folds_never_touch_the_test_split(data):
    held = np.concatenate([test.X for _, test in trials(f"{data[0]}@folds", 0)])
    assert sorted(map(bytes, held)) == sorted(map(bytes, data[1].X))


@pytest.mark.parametrize(("protocol", "leaks"), [("rows", True), ("time", False)])
def test_only_the_paper_s_split_shares_rows(tmp_path, protocol, leaks):
    lines = [f"{row % 7 / 10},{'ab'[row // 100 % 2]}" for row in range(2000)]
    (tmp_path / "log.csv").write_text("\n".join(["heat,label", *lines]))
    ((train, test),) = trials(f"{tmp_path / 'log.csv'}@{protocol}", 0)
    assert (abs(train.starts[:, None] - test.starts) < 30).any() == leaks


def test_bars_join_only_the_models_that_cannot_be_told_apart():
    noise = np.random.default_rng(0).normal(0, 0.01, (5, 20))
    table = np.array([[0.9], [0.9], [0.8], [0.6], [0.6]]) + noise
    assert cliques(table) == [(0, 1), (3, 4)]
    assert cliques(np.ones((3, 20))) == [(0, 2)]
    figure = plot_critical_difference({name: dict(enumerate(row)) for name, row in zip("abcde", table, strict=True)})
    assert " c (3.0) " in [text.get_text() for text in figure.axes[0].texts]


def test_a_duel_counts_shared_sets_to_the_published_precision():
    duel = {
        "ours": {"a": 0.9, "b": 0.7001, "c": 0.5, "d": 0.8, "e": 1},
        "theirs": {"a": 0.8, "b": 0.7, "c": 0.6, "d": 0},
    }
    assert plot_duels([duel]).axes[0].texts[0].get_text().endswith("2 / 1 / 1")
