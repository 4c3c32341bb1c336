"""transform_speed.py checks what it times, and loses nothing when a peer fails."""

import json
import math
import sys
from dataclasses import replace

import pytest
import torch

from benchmarks import transform_speed
from benchmarks.common.pages import read_results
from benchmarks.transforms import PEERS, RESIZE_FIRST, TEXTBOOK, timing
from benchmarks.transforms.cases import Peer, fuse_case, named_case, walks
from benchmarks.transforms.measure import WrongResultError, measure


@pytest.fixture(autouse=True)
def _quick_clocks(monkeypatch):
    monkeypatch.setattr(timing, "start_up_seconds", lambda: 0.1)
    monkeypatch.setattr(timing, "seconds_per_call", lambda call, repeats, device: 0.01)


@pytest.fixture
def case():
    return fuse_case(walks((3, 2, 30), "cpu"), 8, against=[TEXTBOOK, RESIZE_FIRST])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results.json"


def saved_rows(out):
    return json.loads(out.read_text(encoding="utf-8"))["rows"]


def with_textbook_call(case, call):
    return replace(case, peers=case.peers | {TEXTBOOK: Peer(call, "cpu", bytes_needed=0)})


def test_the_command_writes_the_layout_that_the_docs_read(out, monkeypatch, capsys):
    arguments = ["3x2x30:8", "--device", "cpu", "--seconds", "0", "--out", str(out)]
    monkeypatch.setattr(sys, "argv", ["transform_speed.py", *arguments])
    transform_speed.main()

    (row,) = saved_rows(out)
    assert row.keys() == read_results("transform_speed.cpu")["rows"][0].keys()
    assert row["case"] == "(3, 2, 30) → 8"
    assert row["bytes"] == 3 * 2 * 3 * 8 * 8 * 4
    assert set(row["skipped"]) == set(PEERS)
    assert "Skipped textbook: out of time" in capsys.readouterr().out
    assert out.with_suffix(".png").exists()


def test_the_size_is_64_unless_it_is_given():
    assert named_case("2x1x40", "cpu").ours().shape == (2, 3, 64, 64)


def test_peers_are_sized_by_the_free_memory(case, out, monkeypatch):
    # Enough for six fields of 8 x 8, but not of 30 x 30.
    monkeypatch.setattr(timing, "free_bytes", lambda device: 100_000)
    measure([case], "cpu", math.inf, out)
    (row,) = saved_rows(out)
    assert set(row["seconds"]) == {"ours", "floor", RESIZE_FIRST}
    assert "free" in row["skipped"][TEXTBOOK]


def allocate_too_much():
    return torch.empty(2**60, dtype=torch.uint8)


@pytest.mark.parametrize(
    ("call", "reason"),
    [(allocate_too_much, "allocate"), (lambda: torch.zeros(6, 3, 8, 8), "are wrong")],
    ids=["out of memory", "wrong"],
)
def test_the_run_goes_on_past_a_peer_that_fails(case, out, call, reason):
    measure([with_textbook_call(case, call), case], "cpu", math.inf, out)
    first, second = saved_rows(out)
    assert reason in first["skipped"][TEXTBOOK]
    assert TEXTBOOK not in first["seconds"]
    assert set(second["seconds"]) == {"ours", "floor", TEXTBOOK, RESIZE_FIRST}


def test_results_are_saved_before_the_run_ends(case, out):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        measure([with_textbook_call(case, interrupt)], "cpu", math.inf, out)
    assert set(saved_rows(out)[0]["seconds"]) == {"ours", "floor", RESIZE_FIRST}


@pytest.mark.parametrize("error", [1e-4, math.nan])
def test_our_wrong_images_are_not_timed(case, out, error):
    def one_wrong_pixel():
        images = case.ours()
        images[1, 5, 7, 7] += error
        return images

    with pytest.raises(WrongResultError):
        measure([case, replace(case, ours=one_wrong_pixel)], "cpu", math.inf, out)
    assert len(saved_rows(out)) == 1
