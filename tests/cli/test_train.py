import subprocess
import sys

import numpy as np
import pytest

from fusiongaf import FusionRidgeClassifier, load_model
from fusiongaf.runs.run import RunConfig, choose_model
from fusiongaf.runs.source import Source
from tests.cli.helpers import (
    RESULT_FILES,
    SMALL_RIDGE,
    error_of,
    names_in,
    parse_csv,
    read_csv,
    read_json,
    run,
    write_patterns,
)


@pytest.fixture
def patterns(tmp_path):
    return write_patterns(tmp_path / "patterns.npz")


def test_a_run_leaves_its_results_and_says_how_it_split(motion_run):
    assert names_in(motion_run.folder) == RESULT_FILES
    assert "held out by group" in motion_run.result.stderr
    assert "Accuracy" in motion_run.result.stdout


def test_the_metrics_are_those_of_the_saved_predictions(motion_run):
    metrics = read_json(motion_run.folder / "metrics.json")
    predictions = read_csv(motion_run.folder / "predictions.csv")
    accuracy = np.mean([row["label"] == row["true_label"] for row in predictions])
    assert metrics["accuracy"] == accuracy > 0.7
    assert np.sum(metrics["confusion"]) == len(predictions)
    assert set(metrics["channel_weights"]) == {"x", "y", "z"}
    assert "'=wave()" in {row["label"] for row in predictions}


def test_the_settings_hold_what_was_given_and_what_followed(motion_run):
    settings = read_json(motion_run.folder / "settings.json")
    assert settings["reading"]["window"] == 32
    assert settings["setup"]["size"] == 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --model ensamble", "Did you mean ensemble?"),
        ("train --model cascade --size 8", "--size does not apply to --model cascade"),
        ("train --model cascade --validation 0.1", "--validation does not apply"),
        ("train --validation 1", "--validation must be"),
        ("train --cv 1", "--cv must be"),
        ("train --seed -1", "--seed must be"),
        ("train --network cnn", "--network is for --model ensemble"),
        ("search --model cascade", "--model cascade has no image size"),
    ],
)
def test_wrong_flags_are_refused_before_the_data_is_read(tmp_path, arguments, message):
    assert message in error_of(*arguments.split(), "absent.csv", "--out", tmp_path / "run")
    assert names_in(tmp_path) == set()


def test_a_share_that_leaves_nothing_to_train_on_is_refused(patterns, tmp_path):
    error = error_of("train", patterns, "--out", tmp_path / "run", "--test-share", 1)
    assert "--test-share must be at least 0 and below 1" in error


def test_bounds_in_the_wrong_order_are_explained(patterns, tmp_path):
    error = error_of("search", patterns, "--out", tmp_path / "run", *SMALL_RIDGE, "--bounds", 9, 3)
    assert error.endswith("--bounds takes the smallest size first. Pass --bounds 3 9.")


def test_the_forests_flags_reach_the_cascade(patterns, tmp_path):
    flags = ("--forests", "extra,rf", "--n-estimators", 3, "--class-weight", "balanced")
    run("train", patterns, "--out", tmp_path / "run", "--model", "cascade", *flags)
    model = load_model(tmp_path / "run/model.safetensors")
    assert model.forests == ("extra", "rf")
    assert model.n_estimators == 3


def test_the_default_is_the_ridge_model_and_its_weights_are_printed(patterns, tmp_path):
    result = run("train", patterns, "--out", tmp_path / "run", *SMALL_RIDGE)
    model = load_model(tmp_path / "run/model.safetensors")
    assert isinstance(model, FusionRidgeClassifier)
    for block, weight in model.block_weights_.items():
        assert f"{block} {weight:.2f}" in result.stdout


def test_search_defaults_to_the_ridge_model(patterns, tmp_path):
    flags = ("--bounds", 12, 20, "--trials", 2, "--blocks", "image,levels")
    run("search", patterns, "--out", tmp_path / "run", *SMALL_RIDGE, *flags)
    assert isinstance(load_model(tmp_path / "run/model.safetensors"), FusionRidgeClassifier)


@pytest.mark.parametrize(
    ("options", "fit_options", "expected"),
    [
        ({}, [], "ridge"),
        ({"size": 64, "class_weight": "balanced", "device": "cpu"}, [], "ridge"),
        ({"epochs": 3}, [], "auto"),
        ({"recipe": "paper"}, [], "auto"),
        ({}, ["validation"], "auto"),
    ],
)
def test_an_option_that_only_a_network_takes_selects_it(tmp_path, options, fit_options, expected):
    config = RunConfig(Source(["data.csv"], {}), tmp_path, model_options=options)
    assert choose_model(config, fit_options=fit_options) == expected


def test_an_error_names_flags_and_does_not_block_the_next_try(patterns, tmp_path):
    command = ("train", patterns, "--out", tmp_path / "run")
    network = ("--model", "test_resnet", "--size", 8, "--epochs", 1)
    error = error_of(*command, *network, "--weights", "absent.pth")
    assert "--weights PATH" in error
    assert "--no-pretrained" in error
    run(*command, *network, "--no-pretrained")


def test_the_cascade_trains_without_torch(patterns, tmp_path):
    script = (
        "import sys; from fusiongaf.cli import app; app(standalone_mode=False)\n"
        "assert 'torch' not in sys.modules"
    )
    command = ["train", patterns, "--model", "cascade", "--out", tmp_path / "run"]
    subprocess.run([sys.executable, "-c", script, *command], check=True)
    assert names_in(tmp_path / "run") == RESULT_FILES


def test_the_ensemble_reports_each_member_and_predicts_from_its_file(patterns, tmp_path):
    out = tmp_path / "run"
    flags = ("--model", "ensemble", "--size", 8, "--epochs", 10, "--device", "cpu")
    result = run("train", patterns, "--out", out, *flags, "--no-pretrained")

    assert "The network alone" in result.stdout
    assert "The cascade alone" in result.stdout
    assert set(read_json(out / "metrics.json")["members"]) == {"network", "cascade", "ridge"}
    assert load_model(out / "model.safetensors").members_["network"].setup_.network == "cnn"
    predicted = parse_csv(run("predict", out, patterns).stdout)
    for saved in read_csv(out / "predictions.csv"):
        assert predicted[int(saved["series"])]["label"] == saved["label"]


def test_the_demo_learns(tmp_path):
    output = run("demo", "--out", tmp_path / "demo.png").stdout
    accuracy = float(output.split()[-1].rstrip("."))
    assert accuracy > 0.9
    assert names_in(tmp_path) == {"demo.png"}
