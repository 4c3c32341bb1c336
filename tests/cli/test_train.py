import csv
import json
import os
import signal
import subprocess
import sys
import time
from unittest import mock

import numpy as np
import pytest
from typer.testing import CliRunner

from fusiongaf import FusionClassifier, load_model
from fusiongaf.cli import app, main
from fusiongaf.data import motions, two_patterns
from fusiongaf.estimators.search.scoring import Examiner
from fusiongaf.report.run import Run

QUICK = ("--model", "cnn", "--size", 8, "--epochs", 10, "--device", "cpu")
RESULTS = {
    "model.safetensors",
    "settings.json",
    "metrics.json",
    "predictions.csv",
    "confusion_matrix.png",
    "learning_curve.png",
}


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def write_log(path, names=("subject", "x", "y", "z", "code"), unlabelled=0):
    """Eight subjects each make four motions, 64 rows of each. The labels' column is not named like one."""
    split = motions(32, 64)
    columns = dict(zip("xyz", split.X.transpose(1, 0, 2).reshape(3, -1), strict=True))
    codes = np.repeat(split.y, 64).astype(object)
    codes[codes == "wave"], codes[:unlabelled] = "=wave()", ""
    columns |= {"subject": np.arange(2048) // 256, "code": codes, "heat": columns["x"] + 1}
    path.write_text(
        "\n".join([",".join(names), *(",".join(map(str, row)) for row in zip(*map(columns.get, names), strict=True))])
    )
    return path


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    options = ("--window", 32, "--step", 16, "--label", "code", "--validation", 0.2, "--weigh-channels")
    result = run("train", write_log(folder / "log.csv"), "--out", folder / "run", *options, *QUICK)
    return folder / "run", result


def test_a_run_leaves_its_results_and_says_how_it_split(trained):
    folder, result = trained
    assert {path.name for path in folder.iterdir()} == RESULTS
    assert "held out by group" in result.stderr and "Accuracy" in result.stdout
    metrics, settings = (json.loads((folder / name).read_text()) for name in ("metrics.json", "settings.json"))
    saved = rows((folder / "predictions.csv").read_text())
    assert metrics["accuracy"] == np.mean([row["label"] == row["true_label"] for row in saved]) > 0.7
    assert np.sum(metrics["confusion"]) == len(saved) and set(metrics["channel_weights"]) == set("xyz")
    assert "'=wave()" in {row["label"] for row in saved}
    assert (settings["setup"]["size"], settings["reading"]["window"]) == (8, 32)


def test_predict_cuts_the_same_windows_and_matches_columns_by_name(trained, tmp_path):
    model = trained[0] / "model.safetensors"
    found = rows(run("predict", model, write_log(tmp_path / "new.csv", ("z", "x", "subject", "y"))).stdout)
    assert len(found) == 8 * 15
    for saved in rows((trained[0] / "predictions.csv").read_text()):
        names = ("series", "group", "start", "label")
        assert [found[int(saved["series"])][name] for name in names] == [saved[name] for name in names]
    assert rows(run("predict", model, write_log(tmp_path / "part.csv", unlabelled=100)).stdout) == found
    np.save(tmp_path / "cut.npy", motions(4, 32).X)
    assert len(rows(run("predict", model, tmp_path / "cut.npy").stdout)) == 4


@pytest.mark.parametrize(
    ("names", "message"), [("xy", "missing: z"), (["x", "y", "z", "heat"], "surplus: heat.*--columns")]
)
def test_predict_refuses_other_channels(trained, tmp_path, names, message):
    with pytest.raises(ValueError, match=message):
        run("predict", trained[0] / "model.safetensors", write_log(tmp_path / "new.csv", names))


def test_predict_takes_a_run_s_folder_and_a_log_with_no_header(trained, tmp_path):
    log = write_log(tmp_path / "new.csv", ("x", "y", "z"))
    named = run("predict", trained[0], log).stdout
    log.write_text(log.read_text().partition("\n")[2])
    assert run("predict", trained[0], log).stdout == named
    assert "labels match" in run("predict", trained[0], write_log(log)).stderr


def test_predict_refuses_another_rate_but_not_another_unit(tmp_path):
    def log(step, decimals=6):
        lines = (
            f"{row * step + 1000 * step * (row > 200):.{decimals}f},{row % 5},{'ab'[row // 40 % 2]}"
            for row in range(400)
        )
        (tmp_path / "log.csv").write_text("\n".join(["time,x,label", *lines]))
        return tmp_path / "log.csv"

    run("train", log(0.02), "--window", 20, "--out", tmp_path, *QUICK)
    assert load_model(tmp_path / "model.safetensors").interval_ == pytest.approx(0.02)
    expected = run("predict", tmp_path, log(0.02)).stdout
    assert run("predict", tmp_path, log(20)).stdout == run("predict", tmp_path, log(0.02, 1)).stdout == expected
    with pytest.raises(ValueError, match=r"0\.04 apart.*0\.02.*--no-time"):
        run("predict", tmp_path, log(0.04))
    assert len(rows(run("predict", tmp_path, log(0.04), "--no-time").stdout)) == 20


def test_a_mistyped_model_is_guessed_before_any_work(tmp_path):
    assert "ensemble?" in run("train", "absent.csv", "--model", "ensamble", "--out", tmp_path).stderr


def test_predict_does_not_take_a_first_step_for_the_label(tmp_path):
    split = two_patterns(40, 32)
    np.savetxt(tmp_path / "train.csv", np.column_stack([np.arange(40) % 4, split.X[:, 0]]), delimiter=",")
    np.savetxt(tmp_path / "new.csv", split.X[:, 0].round(), delimiter=",", fmt="%d")
    run("train", tmp_path / "train.csv", "--label", 0, "--out", tmp_path, *QUICK)
    with pytest.raises(ValueError, match="--no-label"):
        run("predict", tmp_path / "model.safetensors", tmp_path / "new.csv")
    assert len(rows(run("predict", tmp_path / "model.safetensors", tmp_path / "new.csv", "--no-label").stdout)) == 40


def test_a_finished_run_stands_until_its_replacement_is_whole(tmp_path):
    command = ("train", "generated-patterns", "--out", tmp_path, *QUICK)
    run(*command)
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match="--overwrite"):
        run(*command)
    with mock.patch.object(Run, "score", side_effect=KeyboardInterrupt):
        assert run(*command, "--overwrite", "--seed", 1).exit_code
    assert contents(tmp_path) == before
    with mock.patch.object(FusionClassifier, "fit", side_effect=AssertionError("it was trained already")):
        run(*command, "--overwrite", "--seed", 1)
    assert load_model(tmp_path / "model.safetensors").random_state == 1 and not (tmp_path / "unfinished").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_a_killed_run_resumes_to_the_same_model(tmp_path):
    import torch

    command = ["train", "generated-motions", *map(str, QUICK), "--epochs", "20", "--out"]
    script = "import fusiongaf.cli, fusiongaf.training.loop as loop; loop._SAVE_EVERY = 0.05; fusiongaf.cli.main()"
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    with subprocess.Popen(
        [sys.executable, "-c", script, *command, tmp_path / "killed"], env=os.environ | threads
    ) as process:
        while process.poll() is None and not (tmp_path / "killed/unfinished/checkpoint.ckpt").exists():
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    with pytest.raises(FileExistsError, match="unfinished run with other"):
        run(*command, tmp_path / "killed", "--seed", 1)
    assert "resuming" in run(*command, tmp_path / "killed").stderr
    run(*command, tmp_path / "whole")
    killed, whole = (
        load_model(tmp_path / name / "model.safetensors").network_.state_dict() for name in ("killed", "whole")
    )
    torch.testing.assert_close(killed, whole, rtol=0, atol=0)
    again = run("predict", tmp_path / "killed/model.safetensors", "generated-motions").stdout
    assert again == (tmp_path / "whole/predictions.csv").read_text()


def test_errors_name_flags_and_do_not_block_the_next_try(tmp_path, monkeypatch):
    command = [
        "train",
        "generated-patterns",
        "--out",
        str(tmp_path),
        "--model",
        "test_resnet",
        "--size",
        "8",
        "--epochs",
        "1",
    ]
    monkeypatch.setattr(sys, "argv", ["fusiongaf", *command, "--weights", "absent.pth"])
    with pytest.raises(SystemExit, match=r"--weights PATH.*--no-pretrained"):
        main()
    assert run(*command, "--no-pretrained").exit_code == 0


def test_the_cascade_trains_without_torch(tmp_path):
    split = two_patterns(24, 16)
    np.savez(tmp_path / "small.npz", X=split.X, y=split.y)
    script = "import sys, fusiongaf.cli; fusiongaf.cli.app(standalone_mode=False); assert 'torch' not in sys.modules"
    command = ["train", tmp_path / "small.npz", "--model", "cascade", "--out", tmp_path / "run"]
    subprocess.run([sys.executable, "-c", script, *command], check=True)
    assert set(contents(tmp_path / "run")) == RESULTS
    assert run(*command, "--size", 8).exit_code == 2


def test_the_ensemble_reports_each_member_and_predicts_from_its_file(tmp_path):
    split, data = two_patterns(24, 16), tmp_path / "small.npz"
    np.savez(data, X=split.X, y=split.y)
    result = run("train", data, "--model", "ensemble", *QUICK[2:], "--out", tmp_path / "run")
    assert "The network alone" in result.stdout and "The cascade alone" in result.stdout
    assert set(json.loads((tmp_path / "run/metrics.json").read_text())["members"]) == {"network", "cascade"}
    assert load_model(tmp_path / "run/model.safetensors").members_["network"].setup_.network == "cnn"
    found = rows(run("predict", tmp_path / "run/model.safetensors", data).stdout)
    for saved in rows((tmp_path / "run/predictions.csv").read_text()):
        assert found[int(saved["series"])]["label"] == saved["label"]
    assert run("train", data, "--network", "cnn", "--out", tmp_path / "other").exit_code == 2


def test_a_search_resumes_and_leaves_a_model(tmp_path):
    command = (
        "search",
        "generated-patterns",
        "--out",
        tmp_path,
        *QUICK,
        "--epochs",
        2,
        "--bounds",
        6,
        12,
        "--trials",
        5,
    )
    examine, sizes = Examiner.__call__, []

    def counted(self, point, slot):
        sizes.append(point["size"])
        if len(sizes) == 3:
            raise KeyboardInterrupt
        return examine(self, point, slot)

    with mock.patch.object(Examiner, "__call__", counted):
        assert run(*command).exit_code
        assert "the noise" in run(*command).stdout
    trials = rows((tmp_path / "trials.csv").read_text())
    assert [int(row["size"]) for row in trials] == sizes[:2] + sizes[3:]
    assert set(contents(tmp_path)) == RESULTS | {"trials.csv", "size_search.png"}
    assert load_model(tmp_path / "model.safetensors").size == next(
        int(row["size"]) for row in trials if row["rank"] == "1"
    )
    assert (
        run("predict", tmp_path / "model.safetensors", "generated-patterns").stdout
        == (tmp_path / "predictions.csv").read_text()
    )


def test_the_demo_learns(tmp_path):
    assert float(run("demo", "--out", tmp_path / "demo.png").stdout.split()[-1].rstrip(".")) > 0.9
