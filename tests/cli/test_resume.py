"""Interrupted runs resume, and no run is lost.

`released/` holds unfinished runs that commit 0662b0a left, with the log that they read, and that
commit's digests of more commands. Never regenerate those files.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest
import torch

from fusiongaf import EnsembleClassifier, FusionClassifier, load_model
from fusiongaf.runs.folder import RunFolder
from fusiongaf.runs.run import Run
from tests.cli.helpers import (
    RESULT_FILES,
    SMALL_CNN,
    error_of,
    invoke,
    names_in,
    parse_csv,
    read_csv,
    read_json,
    run,
    write_patterns,
)

RELEASED = Path(__file__).with_name("released")
RELEASED_DIGESTS = read_json(RELEASED / "digests.json")
RELEASED_FLAGS = "log.csv --window 16 --model cnn --size 8 --device cpu"


@pytest.fixture
def released(tmp_path, monkeypatch):
    """A copy of the released files, as the working folder."""
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def file_contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def network_weights(folder):
    return load_model(folder / "model.safetensors").network_.state_dict()


def test_a_released_training_run_resumes(released):
    result = run("train", *RELEASED_FLAGS.split(), "--epochs", 6, "--out", "train")
    assert "resuming" in result.stderr
    assert names_in(released / "train") == RESULT_FILES

    predictions = read_csv(released / "train/predictions.csv")
    expected = read_csv(released / "train_predictions.csv")
    for row, released_row in zip(predictions, expected, strict=True):
        for column in ("series", "group", "start", "label", "true_label"):
            assert row[column] == released_row[column]


def test_a_released_search_resumes_and_leaves_a_model(released):
    earlier = read_json(released / "search/unfinished/trials.json")["trials"]
    flags = f"{RELEASED_FLAGS} --epochs 1 --bounds 6 12 --trials 3"
    result = run("search", *flags.split(), "--out", "search")
    assert "resuming" in result.stderr
    assert "Best of 3 trials" in result.stdout
    assert names_in(released / "search") == RESULT_FILES | {"trials.csv", "size_search.png"}

    trials = read_csv(released / "search/trials.csv")
    for row, trial in zip(trials[:2], earlier, strict=True):
        assert int(row["size"]) == trial["point"]["size"]
        assert float(row["loss"]) == pytest.approx(trial["loss"], rel=1e-12)
    best = next(row for row in trials if row["rank"] == "1")
    assert load_model(released / "search/model.safetensors").size == int(best["size"])


@pytest.mark.parametrize("command", RELEASED_DIGESTS, ids=range(len(RELEASED_DIGESTS)))
def test_the_digest_of_a_command_is_the_released_one(released, command):
    draft = released / "run/unfinished"
    draft.mkdir(parents=True)
    (draft / "run.json").write_text(f'{{"identity": "{RELEASED_DIGESTS[command]}"}}')
    (draft / "checkpoint.ckpt").touch()
    start = Run.__init__

    def start_and_stop(*arguments):
        start(*arguments)
        raise KeyboardInterrupt

    with mock.patch.object(Run, "__init__", start_and_stop):
        notes = invoke(*command.split(), "--out", "run").stderr
    assert "resuming" in notes
    # A command that named no model began with the released default.
    assert "--model" in command or "using --model auto" in notes


def test_a_released_ensemble_resumes_with_the_members_that_it_had(released):
    command = ("train", "log.csv", "--window", 16, "--model", "ensemble", "--out", "run")
    marker = released / "run/unfinished/run.json"
    stop = mock.patch.object(
        EnsembleClassifier, "_fit", autospec=True, side_effect=KeyboardInterrupt
    )
    with stop as fit:
        invoke(*command)
        marker.write_text(f'{{"identity": "{read_json(marker)["identity"]}"}}')
        marker.with_name("checkpoint.ckpt").touch()
        invoke(*command)
    assert [call.args[0].ridge for call in fit.call_args_list] == [True, False]


def test_a_run_resumes_as_the_model_that_it_began_with(tmp_path):
    out = tmp_path / "run"
    command = ("train", write_patterns(tmp_path / "patterns.npz"), "--out", out)
    with mock.patch.object(Run, "finish", side_effect=KeyboardInterrupt):
        invoke(*command, "--model", "proximity")
    assert "unfinished run with other" in error_of(*command, "--model", "ridge")
    run(*command)
    assert read_json(out / "settings.json")["model"] == "proximity"


def test_a_finished_run_stands_until_its_replacement_is_whole(tmp_path):
    out = tmp_path / "run"
    command = ("train", write_patterns(tmp_path / "patterns.npz"), "--out", out, *SMALL_CNN)
    run(*command)
    before = file_contents(out)
    assert "--overwrite" in error_of(*command)

    replacement = (*command, "--overwrite", "--seed", 1)
    with mock.patch.object(RunFolder, "finish", side_effect=KeyboardInterrupt):
        assert "The same command resumes" in invoke(*replacement).stderr
    assert file_contents(out) == before

    with mock.patch.object(FusionClassifier, "_fit", side_effect=AssertionError("fitted twice")):
        run(*replacement)
    assert load_model(out / "model.safetensors").random_state == 1
    assert names_in(out) == RESULT_FILES


def test_files_that_are_not_a_run_s_are_left_alone(tmp_path):
    (tmp_path / "unfinished").mkdir()
    (tmp_path / "unfinished/thesis.txt").touch()
    error = error_of("train", "generated-patterns", "--out", tmp_path, "--overwrite", *SMALL_CNN)
    assert "not a run's" in error
    assert names_in(tmp_path / "unfinished") == {"thesis.txt"}


def kill_at_first_checkpoint(command, out):
    script = (
        "import fusiongaf.cli, fusiongaf.training.trainer as trainer\n"
        "trainer._SAVE_EVERY = 0.05\n"
        "fusiongaf.cli.main()"
    )
    arguments = [sys.executable, "-c", script, *map(str, command), "--out", out]
    environment = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    with subprocess.Popen(arguments, env=environment) as process:
        while process.poll() is None and not (out / "unfinished/checkpoint.ckpt").exists():
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_a_killed_run_resumes_to_the_same_model(tmp_path):
    command = ("train", "generated-motions", *SMALL_CNN, "--epochs", 20)
    killed = tmp_path / "killed"
    unbroken = tmp_path / "unbroken"
    kill_at_first_checkpoint(command, killed)

    assert "unfinished run with other" in error_of(*command, "--out", killed, "--seed", 1)
    assert "resuming" in run(*command, "--out", killed).stderr
    run(*command, "--out", unbroken)
    torch.testing.assert_close(network_weights(killed), network_weights(unbroken), rtol=0, atol=0)
    predictions = parse_csv(run("predict", killed, "generated-motions").stdout)
    assert predictions == [row | {"reason": ""} for row in read_csv(unbroken / "predictions.csv")]
