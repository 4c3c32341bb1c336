"""`make gpu`: its runner with small fake steps, and its sweep of tiles."""

import json
import os
import shlex
import sys

import psutil
import pytest
import torch

from benchmarks.gpu import __main__ as command
from benchmarks.gpu import runner, steps
from benchmarks.gpu.runner import Step


def script_step(name, script, seconds=30):
    return Step(name, seconds, f"-c {shlex.quote(script)} {{out}}")


def statuses(folder):
    summary = json.loads((folder / "summary.json").read_text())
    return {outcome["name"]: outcome["status"] for outcome in summary}


SAVES = script_step("saves", "import sys; open(sys.argv[1] + '/result', 'w').write('saved')")
FAILS = script_step("fails", "raise SystemExit('the reason')")


def test_the_run_goes_on_past_a_failure_and_saves_as_it_goes(tmp_path):
    folder = tmp_path / "a folder"
    reads = script_step("reads", "import sys; print(open(sys.argv[1] + '/summary.json').read())")
    runner.run_steps([FAILS, SAVES, reads], folder, total_seconds=90)

    assert statuses(folder) == {"fails": "failed", "saves": "passed", "reads": "passed"}
    assert (folder / "result").read_text() == "saved"
    log = (folder / "log.txt").read_text()
    assert "\nthe reason\n" in log
    assert '"name": "saves"' in log  # the summary, as the last step found it


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_step_that_hangs_is_killed_with_its_workers(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "GRACE_SECONDS", 0.5)
    script = """
import os, signal, sys, time
signal.signal(signal.SIGINT, signal.SIG_IGN)
os.fork()
open(f"{sys.argv[1]}/{os.getpid()}.pid", "w").close()
time.sleep(600)
"""
    hangs = script_step("hangs", script, seconds=2.5)
    runner.run_steps([hangs, SAVES], tmp_path, total_seconds=hangs.seconds + SAVES.seconds)

    assert statuses(tmp_path) == {"hangs": "timed out", "saves": "passed"}
    pids = [int(path.stem) for path in tmp_path.glob("*.pid")]
    assert [is_alive(pid) for pid in pids] == [False, False]


def run_command(monkeypatch, folder, *, has_gpu, fake_steps, is_built=True):
    """The exit status."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    monkeypatch.setattr(command, "STEPS", fake_steps)
    monkeypatch.setattr(command, "BUILD", script_step("build", "pass"))
    monkeypatch.setattr(command, "cpu_kernel_is_built", lambda: is_built)
    monkeypatch.setattr(sys, "argv", ["gpu"])
    monkeypatch.setitem(os.environ, "OUT", str(folder))
    with pytest.raises(SystemExit) as caught:
        command.main()
    return caught.value.code


def test_a_failure_shows_in_the_summary_and_the_status(tmp_path, monkeypatch, capsys):
    assert run_command(monkeypatch, tmp_path, has_gpu=True, fake_steps=[FAILS, SAVES]) == 1
    summary = capsys.readouterr().out.splitlines()[-3:-1]
    assert [line.split()[:2] for line in summary] == [["fails", "failed"], ["saves", "passed"]]


def test_a_missing_cpu_kernel_is_built_first(tmp_path, monkeypatch):
    assert run_command(monkeypatch, tmp_path, has_gpu=True, fake_steps=[SAVES], is_built=False) == 0
    assert list(statuses(tmp_path)) == ["build", "saves"]


def test_with_no_gpu_nothing_is_run(tmp_path, monkeypatch):
    assert "no CUDA GPU" in run_command(monkeypatch, tmp_path, has_gpu=False, fake_steps=[SAVES])
    assert list(tmp_path.iterdir()) == []


def test_the_budgets_fit_in_ten_minutes():
    budgets = [step.seconds for step in (steps.BUILD, *steps.STEPS)]
    assert sum(budgets) <= steps.TOTAL_SECONDS < 600


@pytest.fixture
def tiles():
    return pytest.importorskip("benchmarks.gpu.tiles", exc_type=ImportError)


def test_the_sweep_reaches_every_row_of_the_table(tiles):
    for key in tiles.TILES:
        assert tiles.cuda.tiles.tile_key(tiles.config_for(key), group=1) == key
        assert len(tiles.candidates(key)) >= 3


@pytest.mark.uses_gpu
def test_the_sweep_times_right_tiles_and_names_wrong_ones(tiles, monkeypatch):
    """With no GPU, the kernel runs in Triton's interpreter."""
    key = tiles.TileKey("aligned", 32)
    in_table = tiles.TILES[key]
    faster = tiles.Tile(rows=32, columns=16, warps=1)
    too_wide = tiles.Tile(rows=16, columns=64, warps=2)
    monkeypatch.setattr(tiles, "candidates", lambda key: [in_table, too_wide, faster])
    microseconds = iter([200, 125, 100])  # the floor is timed last
    device = "cuda" if torch.cuda.is_available() else "cpu"
    row = tiles.sweep(key, device, series_count=2, timer=lambda call: next(microseconds))

    first_line, error_line = tiles.describe(row).splitlines()
    assert f"table {tuple(in_table)} at 50% of the floor, best (32, 16, 1) at 80%" in first_line
    assert error_line.startswith("  (16, 64, 2): ")
    assert tiles.TILES[key] == in_table


@pytest.mark.uses_gpu
def test_the_sweep_does_not_time_a_tile_that_leaves_pixels_unwritten(tiles, monkeypatch):
    monkeypatch.setattr(tiles.cuda, "forward", lambda *arguments: None)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    row = tiles.sweep(tiles.TileKey("aligned", 32), device, series_count=2, timer=lambda call: 1)
    assert {trial["error"] for trial in row["trials"]} == {"A pixel is wrong by nan."}
