"""No command loses a user's file or another command's work, or ends in a traceback."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from matplotlib import pyplot

from fusiongaf import CascadeForestClassifier, load_model
from fusiongaf.runs.folder import RunFolder
from fusiongaf.runs.locking import only_writer
from fusiongaf.runs.picture import picture_file
from fusiongaf.training import trainer
from tests.cli.helpers import (
    RESULT_FILES,
    SMALL_CNN,
    SMALL_RIDGE,
    TINY_FOREST,
    error_of,
    invoke,
    names_in,
    read_json,
    run,
    write_csv,
    write_motions,
    write_patterns,
)

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and signals")
READING = ("--window", 32, "--label", "code")


@pytest.fixture
def patterns(tmp_path):
    return write_patterns(tmp_path / "patterns.npz")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@contextmanager
def room_for(n_bytes):
    """The operating system refuses to make a file larger, as it does on a full disk."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_training_beside_the_user_s_trials_leaves_them_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = write_motions(tmp_path / "trials.csv").read_bytes()
    command = ("train", "trials.csv", *READING, *TINY_FOREST, "--out", ".")
    run(*command)
    run(*command, "--overwrite")
    assert (tmp_path / "trials.csv").read_bytes() == before
    assert names_in(tmp_path) == RESULT_FILES | {"trials.csv"}


@pytest.mark.parametrize(
    ("command", "name"), [("search", "trials.csv"), ("train", "predictions.csv")]
)
def test_an_input_is_never_replaced(tmp_path, command, name):
    log = write_motions(tmp_path / name)
    before = contents(tmp_path)
    error = error_of(command, log, *READING, *SMALL_CNN, "--out", tmp_path, "--overwrite")
    assert "is an input" in error
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", sorted(RESULT_FILES))
def test_a_user_s_file_with_a_result_s_name_is_never_replaced(patterns, tmp_path, name):
    (tmp_path / name).write_text('{"command": "mine"}')
    before = contents(tmp_path)
    error = error_of("train", patterns, *TINY_FOREST, "--out", tmp_path, "--overwrite")
    assert f"{name} was not written by a run" in error
    assert contents(tmp_path) == before


def test_a_result_that_the_user_edited_is_never_replaced(patterns, tmp_path):
    command = ("train", patterns, *TINY_FOREST, "--out", tmp_path / "run")
    run(*command)
    with (tmp_path / "run/predictions.csv").open("a") as file:
        file.write("checked by Ada\n")
    assert "has changed" in error_of(*command, "--overwrite")


def test_a_file_put_in_the_draft_survives(patterns, tmp_path):
    command = ("train", patterns, *TINY_FOREST, "--out", tmp_path / "run")
    with mock.patch.object(RunFolder, "finish", side_effect=KeyboardInterrupt):
        invoke(*command)
    (tmp_path / "run/unfinished/notes.txt").touch()
    run(*command, "--seed", 1, "--overwrite")
    assert names_in(tmp_path / "run/unfinished") == {"notes.txt"}


@pytest.mark.parametrize(("command", "kept"), [("train", {"trials.csv"}), ("search", set())])
def test_a_finished_run_of_the_first_release_is_replaceable(patterns, tmp_path, command, kept):
    """Its settings list no files. Only a search wrote trials.csv."""
    out = tmp_path / "run"
    out.mkdir()
    for name in RESULT_FILES | {"trials.csv"}:
        (out / name).write_text(name)
    settings = {"data": "log.csv", "reading": {}, "tested_on": "", "parameters": {}}
    (out / "settings.json").write_text(json.dumps(settings | {"command": command}))
    assert "already holds a finished run" in error_of("train", patterns, *TINY_FOREST, "--out", out)
    run("train", patterns, *TINY_FOREST, "--out", out, "--overwrite")
    assert names_in(out) == RESULT_FILES | kept


def test_a_run_stopped_between_two_renames_can_be_replaced(patterns, tmp_path):
    out = tmp_path / "run"
    command = ("train", patterns, *TINY_FOREST, "--out", out, "--overwrite")
    run(*command)
    with mock.patch("os.fsync") as fsync:

        def stop_once_the_settings_are_in_place(_):
            if read_json(out / "settings.json")["seed"] == 1:
                raise KeyboardInterrupt

        fsync.side_effect = stop_once_the_settings_are_in_place
        assert "interrupted" in invoke(*command, "--seed", 1).stderr
    assert load_model(out / "model.safetensors").random_state == 0
    run(*command, "--seed", 2)
    assert load_model(out / "model.safetensors").random_state == 2


@pytest.mark.parametrize("command", ["train", "image"])
def test_results_cannot_lie_in_a_folder_of_recordings(tmp_path, command):
    random = np.random.default_rng(0)
    for name in ("walk/a", "walk/b", "rest/a", "rest/b"):
        path = tmp_path / f"{name}.csv"
        path.parent.mkdir(exist_ok=True)
        write_csv(path, {"x": random.normal(size=64)})
    error = error_of(command, tmp_path, "--window", 16, "--out", tmp_path / "run")
    assert "would be read as data" in error
    assert names_in(tmp_path) == {"walk", "rest"}


@pytest.mark.parametrize("command", [["demo"], ["compare", "generated-patterns"]])
def test_a_user_s_picture_is_never_replaced(tmp_path, command):
    (tmp_path / "plot.png").write_bytes(b"mine")
    assert "already exists" in error_of(*command, "--out", tmp_path / "plot.png")
    assert contents(tmp_path) == {"plot.png": b"mine"}


@pytest.mark.parametrize("name", ["plot.png", "plot.pdf", "plot.svg"])
def test_a_command_replaces_its_own_picture_and_no_other_s(tmp_path, name):
    for _ in range(2):
        with picture_file(tmp_path / name, "compare") as save:
            save(pyplot.figure(figsize=(1, 1)))
    with pytest.raises(FileExistsError), picture_file(tmp_path / name, "demo"):
        pass


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("train", "run"),
        ("search", "run"),
        ("image", "pictures"),
        ("image", "images.npy"),
        ("compare", "plot.png"),
    ],
)
def test_a_second_command_with_the_same_output_is_refused(patterns, tmp_path, command, name):
    out = tmp_path / name
    with only_writer(out, is_folder=not out.suffix):
        assert "another command is writing" in error_of(command, patterns, "--out", out)
    assert names_in(tmp_path) == {"patterns.npz"}


@posix_only
@pytest.mark.parametrize("command", [("train", *TINY_FOREST), ("image",)])
def test_a_killed_command_leaves_no_lock(patterns, tmp_path, command):
    script = (
        "import pathlib, sys; from fusiongaf.runs.locking import only_writer\n"
        "with only_writer(pathlib.Path(sys.argv[1]), is_folder=True):\n"
        "    print(flush=True); sys.stdin.read()"
    )
    out = tmp_path / "out"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, out], **pipes) as process:
        process.stdout.readline()
        assert "another command" in error_of(*command, patterns, "--out", out)
        process.send_signal(signal.SIGKILL)
    run(*command, patterns, "--out", out)
    assert not any(name.startswith(".") for name in names_in(out))


@posix_only
def test_a_full_disk_during_a_checkpoint_keeps_the_last_one(patterns, tmp_path, monkeypatch):
    out = tmp_path / "run"
    command = ("train", patterns, *SMALL_CNN, "--out", out)
    monkeypatch.setattr(trainer, "_SAVE_EVERY", 0)
    with mock.patch.object(trainer, "update_batch_norm", side_effect=KeyboardInterrupt):
        invoke(*command)
    before = contents(out / "unfinished")
    assert "checkpoint.ckpt" in before

    with room_for(50_000):
        error = error_of(*command)
    assert error.startswith(f"error: could not write {out / 'unfinished/checkpoint.ckpt'}")
    assert contents(out / "unfinished") == before
    assert "resuming" in run(*command).stderr


@posix_only
def test_a_full_disk_leaves_the_older_run_whole(patterns, tmp_path):
    out = tmp_path / "run"
    command = ("train", patterns, *TINY_FOREST, "--out", out, "--overwrite")
    run(*command)
    before = contents(out)
    with room_for(max(map(len, before.values())) // 2):
        assert "Make room on the disk" in error_of(*command, "--seed", 1)
    assert contents(out) == before


@posix_only
def test_a_full_disk_leaves_no_half_of_an_array(patterns, tmp_path):
    with room_for(50_000):
        error = error_of("image", patterns, "--size", 64, "--out", tmp_path / "images.npy")
    assert f"could not write {tmp_path / 'images.npy'}" in error
    assert names_in(tmp_path) == {"patterns.npz"}


@pytest.mark.parametrize("model", ["ridge", "cnn", "cnn-mha", "auto", "ensemble"])
def test_a_size_beyond_memory_is_refused_in_one_line(patterns, tmp_path, model):
    flags = (*SMALL_RIDGE, "--model", model, "--size", 1_000_000)
    with mock.patch.object(CascadeForestClassifier, "_fit", side_effect=AssertionError("too late")):
        error = error_of("train", patterns, *flags, "--out", tmp_path / "run")
    assert "GB of memory" in error
    assert "Pass a smaller --size" in error


def test_the_ridge_model_warns_of_a_long_wait(tmp_path):
    data = write_patterns(tmp_path / "patterns.npz", n_series=400)
    with mock.patch("fusiongaf.features.batches._LONG_WAIT_SECONDS", 0):
        result = run("train", data, *SMALL_RIDGE, "--blocks", "levels", "--out", tmp_path / "run")
    assert "more minutes. Quicker choices: a smaller --size" in result.stderr
