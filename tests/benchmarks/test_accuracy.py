"""The accuracy benchmark: its runs, its models, its splits and its statistics."""

import csv
from unittest import mock

import numpy as np
import pytest

from benchmarks.accuracy import running
from benchmarks.accuracy.datasets import train_test_splits
from benchmarks.accuracy.models import build_model
from benchmarks.accuracy.presets import PRESETS
from benchmarks.accuracy.ranks import cliques, plot_critical_difference, plot_pairwise
from benchmarks.accuracy.results import Results
from benchmarks.accuracy.running import Run, run_all
from benchmarks.accuracy.tables import overview
from fusiongaf import ShapeletForestClassifier
from fusiongaf.data import two_patterns
from fusiongaf.estimators.registry import MODELS

TRAIN = two_patterns(24, 32)
TEST = two_patterns(20, 32, seed=1)


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "set.npz"
    np.savez(path, X_train=TRAIN.X, y_train=TRAIN.y, X_test=TEST.X, y_test=TEST.y)
    return str(path)


def test_runs_are_scored_kept_and_resumed_after_a_failure(data, tmp_path):
    out = tmp_path / "new" / "results.csv"
    model = "shapelets,n_estimators=3"
    missing = str(tmp_path / "missing.npz")
    assert run_all([Run(model, missing, 0), Run(model, data, 0)], out, n_jobs=1, minutes=1) == 1
    with mock.patch.object(running, "evaluate", wraps=running.evaluate) as evaluate:
        assert run_all([Run(model, data, 0), Run(model, data, 1)], out, n_jobs=1, minutes=1) == 0
    assert [call.args[0].seed for call in evaluate.call_args_list] == [1]

    forests = [ShapeletForestClassifier(n_estimators=3, random_state=seed) for seed in (0, 1)]
    scores = [forest.fit(TRAIN).score(TEST) for forest in forests]
    rows = csv.DictReader(out.read_text(encoding="utf-8").splitlines())
    assert [float(row["accuracy"]) for row in rows] == scores

    results = Results(out)
    cell = f"{100 * np.mean(scores):.1f} ± {50 * np.ptp(scores):.1f}"
    assert overview(results, [model], [data]).endswith(f"| Mean | {cell} |")
    assert overview(results, [model], [data, "other"]).endswith("| Mean | not run |")


def test_every_listed_model_is_built_with_the_seed():
    for entry in MODELS:
        model = build_model(entry.name, seed=7, n_threads=1)
        assert type(model).__name__ == entry.class_name
        assert model.get_params().get("random_state", 7) == 7


def test_the_models_of_every_preset_take_their_options():
    for model in {model for preset in PRESETS.values() for model in preset.models.values()}:
        parameters = build_model(model, seed=0, n_threads=1).resolve_params(n_channels=9, length=30)
        if "recipe" in parameters:
            assert parameters["network"] == model.split(",")[0]


def test_options_are_parsed_into_python_values():
    cascade = build_model("cascade,forests=rf+pf,append_series=False", seed=0, n_threads=3)
    assert cascade.forests == ("rf", "pf")
    assert cascade.append_series is False
    assert cascade.n_jobs == 3
    with pytest.raises(ValueError, match="colour"):
        build_model("cascade,colour=red", seed=0, n_threads=1)


def test_folds_never_touch_the_test_split(data):
    held_out = np.concatenate([test.X for _, test in train_test_splits(f"{data}@folds", seed=0)])
    assert sorted(map(bytes, held_out)) == sorted(map(bytes, TRAIN.X))


@pytest.mark.parametrize(("protocol", "leaks"), [("rows", True), ("time", False)])
def test_only_the_split_by_rows_has_overlapping_windows(tmp_path, protocol, leaks):
    path = tmp_path / "log.csv"
    lines = [f"{row % 7 / 10},{'ab'[row // 100 % 2]}" for row in range(2000)]
    path.write_text("\n".join(["heat,label", *lines]))
    [(train, test)] = train_test_splits(f"{path}@{protocol}", seed=0)
    overlaps = abs(train.starts[:, None] - test.starts) < 30
    assert overlaps.any() == leaks


def test_bars_join_only_the_models_that_cannot_be_told_apart():
    noise = np.random.default_rng(0).normal(0, 0.01, (5, 20))
    table = np.array([[0.9], [0.9], [0.8], [0.6], [0.6]]) + noise
    assert cliques(table) == [(0, 1), (3, 4)]
    assert cliques(np.ones((3, 20))) == [(0, 2)]

    scores = {name: dict(enumerate(row)) for name, row in zip("abcde", table, strict=True)}
    labels = [text.get_text() for text in plot_critical_difference(scores).axes[0].texts]
    assert " c (3.0) " in labels


def test_wins_are_counted_on_common_sets_to_the_published_precision():
    pair = {
        "ours": {"a": 0.9, "b": 0.7001, "c": 0.5, "d": 0.8, "e": 1},
        "theirs": {"a": 0.8, "b": 0.7, "c": 0.6, "d": 0},
    }
    assert plot_pairwise([pair]).axes[0].texts[0].get_text().endswith("2 / 1 / 1")
