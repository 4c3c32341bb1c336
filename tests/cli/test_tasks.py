"""A regressor and a detector each go from a file to answers by commands alone."""

import shutil
from unittest import mock

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import cross_val_predict

from fusiongaf import (
    FusionAnomalyDetector,
    FusionFeatures,
    FusionRidgeRegressor,
    load,
    load_model,
)
from fusiongaf.data import make_folds
from tests.cli.helpers import (
    TINY_FOREST,
    error_of,
    invoke,
    names_in,
    parse_csv,
    read_csv,
    read_json,
    run,
    write_csv,
    write_patterns,
)

LIFE = ("--window", 8, "--step", 4, "--target", "rul", "--blocks", "trends", "--device", "cpu")
DETECTOR = ("--window", 16, "--model", "anomaly", "--blocks", "levels", "--device", "cpu")
COMMON_FILES = {"model.safetensors", "settings.json", "metrics.json", "predictions.csv"}


def engine_columns(seed=0):
    """Ten engines that wear over 80 cycles."""
    random = np.random.default_rng(seed)
    life = np.tile(np.arange(80)[::-1], 10)
    return {
        "unit": np.repeat(np.arange(10), 80),
        "wear": random.normal(-life / 20, 0.1),
        "noise": random.normal(size=800),
        "rul": life,
    }


def pump_columns():
    """Six pumps. The flow of each is high in its last 48 rows of 240."""
    random = np.random.default_rng(0)
    is_leaking = np.tile(np.arange(240) >= 192, 6)
    return {
        "machine": np.repeat(np.arange(6), 240),
        "heat": random.normal(size=1440),
        "flow": random.normal(size=1440) + 8 * is_leaking,
        "label": np.where(is_leaking, "=leak", "ok"),
    }


def without(columns, name):
    return {key: values for key, values in columns.items() if key != name}


def numbers(rows, name):
    return np.array([float(row[name]) for row in rows])


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("engines") / "log.csv", engine_columns())


@pytest.fixture(scope="module")
def pumps(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("pumps") / "log.csv", pump_columns())


@pytest.fixture(scope="module")
def life_run(engines):
    folder = engines.with_name("run")
    return folder, run("train", engines, *LIFE, "--group", "unit", "--out", folder)


@pytest.fixture(scope="module")
def pump_run(pumps):
    folder = pumps.with_name("run")
    return folder, run("train", pumps, *DETECTOR, "--normal", "ok", "--out", folder)


def test_a_regressor_is_scored_beside_the_training_mean(life_run, engines):
    folder, result = life_run
    assert names_in(folder) == COMMON_FILES | {"predictions.png"}
    metrics = read_json(folder / "metrics.json")
    rows = read_csv(folder / "predictions.csv")
    targets = numbers(rows, "target")
    life = engine_columns()["rul"]
    np.testing.assert_array_equal(targets, life[numbers(rows, "start").astype(int) + 7])
    assert {row["group"] for row in rows} == set(map(str, metrics["held_out_groups"]))

    training_mean = np.full(len(rows), life[7:80:4].mean())
    for prefix, predictions in (("", numbers(rows, "prediction")), ("baseline_", training_mean)):
        expected = [
            score(targets, predictions)
            for score in (root_mean_squared_error, mean_absolute_error, r2_score)
        ]
        found = [metrics[prefix + name] for name in ("rmse", "mae", "r2")]
        assert found == pytest.approx(expected, abs=1e-4)
        assert f"RMSE {found[0]:#.4g}, MAE {found[1]:#.4g} and R² {found[2]:.4f}" in result.stdout
    low, high = metrics["rmse_interval"]
    assert low < metrics["rmse"] < high
    assert metrics["r2"] > 0.98


def test_new_data_needs_no_target_and_each_row_gets_its_own_prediction(life_run, tmp_path):
    columns = engine_columns(seed=1)
    new = write_csv(tmp_path / "new.csv", without(columns, "rul"))
    flags = ("--step", 1, "--per-row", "--out", tmp_path / "rows.csv")
    run("predict", life_run[0], new, *flags, "--plot", tmp_path / "life.png")
    rows = read_csv(tmp_path / "rows.csv")
    assert list(rows[0]) == ["unit", "wear", "noise", "prediction", "reason"]
    windows = load(new, window=8, step=1, group="unit").train
    expected = load_model(life_run[0] / "model.safetensors").predict(windows)
    found = numbers(rows, "prediction")[windows.starts + 7]
    np.testing.assert_array_equal(found.astype(np.float32), expected)
    assert (tmp_path / "life.png").read_bytes().startswith(b"\x89PNG")


def test_a_test_file_with_no_target_is_predicted_and_folds_give_the_score(tmp_path):
    write_csv(tmp_path / "test.csv", without(engine_columns(seed=1), "rul"))
    log = write_csv(tmp_path / "train.csv", engine_columns())
    assert "pass --cv 5" in run("train", log, *LIFE, "--out", tmp_path / "run").stdout
    assert "target" not in read_csv(tmp_path / "run/predictions.csv")[0]
    assert "RMSE" in run("train", log, *LIFE, "--cv", 2, "--out", tmp_path / "folds").stdout


def test_a_regressor_gives_no_number_for_a_dead_sensor(life_run, tmp_path):
    columns = engine_columns(seed=1)
    columns["wear"][:80] = 1000
    result = run("predict", life_run[0], write_csv(tmp_path / "new.csv", columns))
    for row in parse_csv(result.stdout):
        assert (row["prediction"] == "") == ("wear" in row["reason"]) == (row["group"] == "0")
    assert "the RMSE is" in result.stderr


def stopped_and_resumed(model_class, *command):
    """Run the command, with an interruption in its second fit. Returns the count of fits."""
    fit = model_class._fit
    calls = []

    def stop_at_the_second_fit(*arguments):
        calls.append(None)
        if len(calls) == 2:
            raise KeyboardInterrupt
        fit(*arguments)

    with mock.patch.object(model_class, "_fit", stop_at_the_second_fit):
        invoke(*command)
        assert "resuming" in run(*command).stderr
    return len(calls)


def test_a_regressors_folds_resume_and_match_scikit_learns(engines, tmp_path):
    command = ("train", engines, *LIFE, "--no-group", "--columns", "wear", "--cv", 3)
    assert stopped_and_resumed(FusionRidgeRegressor, *command, "--out", tmp_path) == 2 + 2 + 1
    split = load(engines, window=8, step=4, target="rul", group=False, columns=["wear"]).train
    folds = make_folds(split, 3, stratify=False, random_state=0).pairs
    metrics = read_json(tmp_path / "metrics.json")
    ours = FusionRidgeRegressor(blocks="trends", device="cpu", random_state=0)
    for name, model in (("rmse", ours), ("baseline_rmse", DummyRegressor())):
        predictions = cross_val_predict(model, split, split.y, cv=folds)
        assert metrics[name] == pytest.approx(root_mean_squared_error(split.y, predictions))


def test_compare_takes_a_target(engines, tmp_path):
    flags = ("--models", "ridge", "--cv", 2, "--out", tmp_path / "plot.png")
    output = run("compare", engines, *LIFE, *flags).stdout
    header, line = (line.split() for line in output.splitlines()[:2])
    assert {"RMSE", "MAE", "R²"} <= set(header)
    assert line[0] == "regressor"
    assert float(line[1]) < 4
    assert "training mean" in output


def test_search_takes_a_target(engines, tmp_path):
    flags = ("--bounds", 8, 16, "--trials", 1, "--no-pretrained", "--backbone", "test_resnet")
    result = run("search", engines, *LIFE, "--blocks", "image,trends", *flags, "--out", tmp_path)
    assert "with R² 0.9" in result.stdout
    assert {"predictions.png", "trials.csv"} <= names_in(tmp_path)


def test_the_advice_for_numbers_that_came_as_labels_works(tmp_path):
    X = np.random.default_rng(0).normal(size=(80, 6))
    np.savez(tmp_path / "levels.npz", X=X, y=X.mean(axis=1))
    command = ("train", tmp_path / "levels.npz", "--blocks", "trends", "--out", tmp_path / "run")
    assert "--model regressor" in error_of(*command)
    run(*command, "--model", "regressor")
    assert read_json(tmp_path / "run/metrics.json")["r2"] > 0.9


def test_an_array_of_overlapping_windows_is_split_by_time(tmp_path):
    line = np.random.default_rng(0).normal(size=200)
    X = np.lib.stride_tricks.sliding_window_view(line, 12)
    np.savez(tmp_path / "windows.npz", X=X, y=X[:, -1])
    flags = ("--target", "y", "--blocks", "trends", "--out", tmp_path / "run")
    assert "by blocks of time" in run("train", tmp_path / "windows.npz", *flags).stdout


def test_only_the_tasks_own_plot_is_in_its_way(life_run, tmp_path):
    out = shutil.copytree(life_run[0], tmp_path / "run")
    (out / "anomaly_scores.png").write_text("mine")
    run("train", write_patterns(tmp_path / "data.npz"), *TINY_FOREST, "--out", out, "--overwrite")
    assert "predictions.png" not in names_in(out)
    assert (out / "anomaly_scores.png").read_text() == "mine"


def test_a_detector_learns_only_the_normal_label_and_is_tested_on_every_fault(pump_run):
    folder, result = pump_run
    assert names_in(folder) == COMMON_FILES | {"anomaly_scores.png"}
    assert abs(load_model(folder / "model.safetensors").channel_summary_.mean[1]) < 0.2
    metrics = read_json(folder / "metrics.json")
    rows = read_csv(folder / "predictions.csv")
    is_normal = np.array([row["true_label"] == "ok" for row in rows])
    is_alarm = np.array([row["label"] == "anomaly" for row in rows])
    assert [row["true_label"] for row in rows].count("'=leak") == 18
    assert metrics["false_alarm_rate"] == is_alarm[is_normal].mean()
    assert metrics["auc"] == roc_auc_score(is_normal, numbers(rows, "score")) == 1
    assert metrics["detection_rate"] == 1
    assert len(metrics["held_out_groups"]) == 1
    assert "The AUC is 1.0000" in result.stdout


def test_a_detector_answers_for_every_series_and_names_the_channel(pump_run, tmp_path):
    columns = without(pump_columns(), "label")
    columns["heat"][:16] = 1e6
    new = write_csv(tmp_path / "new.csv", columns)
    result = run("predict", pump_run[0], new, "--plot", tmp_path / "scores.png")
    rows = parse_csv(result.stdout)
    assert (rows[0]["label"], rows[0]["odd_channel"]) == ("anomaly", "heat")
    assert (rows[-1]["label"], rows[-1]["odd_channel"]) == ("anomaly", "flow")
    assert np.isfinite(numbers(rows, "score")).all()
    assert "get no label" not in result.stderr
    assert (tmp_path / "scores.png").exists()

    own_rows = parse_csv(run("predict", pump_run[0], new, "--per-row").stdout)
    assert [row["score"] for row in own_rows[::16]] == [row["score"] for row in rows]
    assert own_rows[0]["predicted_label"] == "anomaly"


@pytest.mark.parametrize("has_label", [False, True])
def test_healthy_data_needs_no_flag_and_gives_a_false_alarm_rate(has_label, tmp_path):
    columns = pump_columns()
    columns = {name: values[columns["label"] == "ok"] for name, values in columns.items()}
    log = write_csv(tmp_path / "log.csv", columns if has_label else without(columns, "label"))
    run("train", log, *DETECTOR, "--contamination", 0.2, "--out", tmp_path / "run")
    metrics = read_json(tmp_path / "run/metrics.json")
    assert metrics["false_alarm_rate"] == metrics["anomaly_share"] < 0.6
    assert "auc" not in metrics
    assert load_model(tmp_path / "run/model.safetensors").contamination == 0.2


def test_a_fault_too_brief_to_label_a_window_is_not_learned(tmp_path):
    is_spike = np.arange(1440) % 160 == 5
    columns = pump_columns() | {
        "flow": np.sin(np.arange(1440)) + 50 * is_spike,
        "label": is_spike * 1,
    }
    command = ("train", write_csv(tmp_path / "log.csv", columns), *DETECTOR, "--out", tmp_path)
    assert "2 labels (0, 1)" in error_of(*command)
    assert "on 9 other series. The AUC is 1.0000" in run(*command, "--normal", 0).stdout


def test_a_detectors_folds_test_every_series_and_resume(pumps, tmp_path):
    command = ("train", pumps, *DETECTOR, "--normal", "ok", "--cv", 2)
    run(*command, "--out", tmp_path / "whole")
    assert stopped_and_resumed(FusionAnomalyDetector, *command, "--out", tmp_path / "cut") == 4
    rows = read_csv(tmp_path / "whole/predictions.csv")
    assert rows == read_csv(tmp_path / "cut/predictions.csv")
    assert len(rows) == 90
    assert read_json(tmp_path / "cut/metrics.json")["auc"] == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train ENGINES --target rul --model cascade", "--model cascade is for classification"),
        ("train ENGINES --target rul --model anomaly", "--target asks for regression"),
        ("train ENGINES --target rul --epochs 3", "--epochs does not apply"),
        ("train ENGINES --target rul --normal 1", "different tasks"),
        ("train ENGINES --label rul --model regressor", "--target rul in place of --label"),
        ("train ENGINES --no-label --model regressor", "Name their column with --target"),
        ("train ENGINES --no-label --normal ok", "the data has none"),
        ("train PUMPS --model regressor", "must be numbers"),
        ("train PUMPS --model anomaly", "Name the healthy ones with --normal"),
        ("train PUMPS --normal good", "The labels are =leak, ok"),
        ("train PUMPS --normal ok --model ridge", "--normal asks for anomaly detection"),
        ("search PUMPS --model anomaly", "rank no size"),
        ("compare PUMPS --models anomaly", "give train --cv 5"),
        ("compare PUMPS --models ridge,regressor", "no score in common"),
    ],
)
def test_what_makes_no_sense_is_refused(command, message, engines, pumps, tmp_path):
    words = [{"ENGINES": engines, "PUMPS": pumps}.get(word, word) for word in command.split()]
    assert message in error_of(*words, "--window", 8, "--out", tmp_path / "out.png")


def test_predict_refuses_what_it_cannot_use_or_write(life_run, engines, tmp_path):
    FusionFeatures(blocks="spectra").fit(np.eye(4)).save(tmp_path / "features")
    assert "predicts nothing" in error_of("predict", tmp_path / "features", engines)
    picture = tmp_path / "mine.png"
    command = ("predict", life_run[0], engines, "--plot", picture)
    assert "the same file" in error_of(*command, "--out", picture)
    picture.write_text("mine")
    assert "name another --plot" in error_of(*command)


def test_a_classifiers_plot_needs_labels(motion_run, tmp_path):
    command = ("predict", motion_run.folder, motion_run.folder.with_name("log.csv"))
    plot = ("--plot", tmp_path / "confusion.png")
    assert "Leave out --plot" in error_of(*command, *plot, "--no-label")
    run(*command, *plot)
    assert names_in(tmp_path) == {"confusion.png"}
