"""Data as people hold it, through the commands."""

import inspect
import re
import wave
import zipfile

import numpy as np
import pytest

from fusiongaf import load
from fusiongaf.cli.options import READING_FLAGS
from tests.cli.helpers import (
    SMALL_RIDGE,
    error_of,
    names_in,
    parse_csv,
    read_csv,
    read_json,
    run,
    write_csv,
)


def test_every_option_of_load_is_a_flag():
    options = set(inspect.signature(load).parameters) - {"source", "roles"}
    assert {flag.option for flag in READING_FLAGS} == options


def write_tone(path, hertz, seed, rate=8000, n_samples=8192):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(seed).normal(size=n_samples)
    samples = 8000 * np.sin(2 * np.pi * hertz * np.arange(n_samples) / rate) + 1000 * noise
    with wave.open(str(path), "wb") as file:
        file.setnchannels(1)
        file.setsampwidth(2)
        file.setframerate(rate)
        file.writeframes(samples.astype("<i2").tobytes())
    return path


@pytest.fixture(scope="module")
def tone_run(tmp_path_factory):
    """A run on folders of recordings: train and test, a folder for each class, two files each."""
    folder = tmp_path_factory.mktemp("tones")
    seeds = iter(range(8))
    for split in ("train", "test"):
        for label, hertz in {"low": 100, "high": 900}.items():
            for take in (1, 2):
                path = folder / "data" / split / label / f"{label}_{split}_{take}.wav"
                write_tone(path, hertz, next(seeds))
    run("train", folder / "data", "--window", 2048, "--out", folder / "run", *SMALL_RIDGE)
    return folder / "run"


def test_a_folder_of_recordings_trains_as_it_stands(tone_run):
    metrics = read_json(tone_run / "metrics.json")
    assert metrics["accuracy"] == 1
    assert metrics["series"] == 16
    assert metrics["tested_on"] == "the test split"


def test_predict_names_each_window_s_file_and_times(tone_run, tmp_path):
    files = [write_tone(tmp_path / "a.wav", 900, 10), write_tone(tmp_path / "b.wav", 100, 11)]
    rows = parse_csv(run("predict", tone_run, *files).stdout)
    assert [row["file"][-5:] for row in rows] == ["a.wav"] * 4 + ["b.wav"] * 4
    assert [row["label"] for row in rows] == ["high"] * 4 + ["low"] * 4
    assert float(rows[5]["start_time"]) == pytest.approx(2048 / 8000)
    assert float(rows[5]["end_time"]) == pytest.approx(4095 / 8000)


def test_predict_brings_a_faster_recording_down_to_the_model_s_rate(tone_run, tmp_path):
    fast = write_tone(tmp_path / "fast.wav", 900, 10, rate=64000, n_samples=65536)
    assert [row["label"] for row in parse_csv(run("predict", tone_run, fast).stdout)] == [
        "high"
    ] * 4


def test_a_long_table_takes_its_labels_from_another_file(tmp_path):
    ids = np.repeat([f"run{index}" for index in range(10)], 30)
    is_fast = np.repeat(np.arange(10) % 2, 30)
    x = np.sin(np.arange(300) * np.where(is_fast, 1.5, 0.3)).round(3)
    table = write_csv(tmp_path / "long.csv", {"take": ids, "x": x})
    labels = write_csv(tmp_path / "labels.csv", {"take": ids[::30], "label": ["slow", "fast"] * 5})
    flags = ("--series", "take", "--labels", labels)
    run("train", table, *flags, "--out", tmp_path / "run", *SMALL_RIDGE)

    rows = parse_csv(run("predict", tmp_path / "run", table).stdout)
    assert [row["label"] for row in rows] == ["slow", "fast"] * 5


def test_predict_reuses_the_codes_for_missing_values(tmp_path):
    rows = np.arange(400)
    labels = np.where(rows // 40 % 2, "fast", "slow")
    x = np.sin(rows * np.where(labels == "fast", 1.5, 0.3)).round(3).astype(object)
    x[5::20] = 32767
    coded = write_csv(tmp_path / "coded.csv", {"x": x, "label": labels})
    x[5::20] = ""
    blank = write_csv(tmp_path / "blank.csv", {"x": x, "label": labels})
    out = tmp_path / "run"
    run("train", coded, "--window", 20, "--missing", "32767,-5", "--out", out, *SMALL_RIDGE)

    expected = run("predict", out, blank).stdout
    assert run("predict", out, coded).stdout == expected
    assert run("predict", out, coded, "--no-missing").stdout != expected


def write_engines(path):
    """As C-MAPSS is saved: no header, a unit and its cycle, and a space at each line's end."""
    random = np.random.default_rng(0)
    lines = []
    for unit, n_cycles in enumerate([40, 55, 47, 62], start=1):
        for cycle in range(1, n_cycles + 1):
            readings = " ".join(f"{value:.3f}" for value in random.normal(600, 3, size=4))
            lines.append(f"{unit} {cycle} {readings} 100.0 ")
    path.write_text("\n".join(lines))
    return path


def follow_each_offer(path):
    """What `info` prints for each flag that its error offers, by the flag's name."""
    offers = re.findall(r"(--window|--series) (\S+)", error_of("info", path))
    return {flag: run("info", path, flag, value).stdout for flag, value in offers}


def test_run_to_failure_data_loads_by_following_the_message(tmp_path):
    outputs = follow_each_offer(write_engines(tmp_path / "train_FD001.txt"))
    assert "groups    4:" in outputs["--window"]
    assert "series    4\n" in outputs["--series"]
    assert "length    40 to 62" in outputs["--series"]


def test_the_real_c_mapss_loads_by_following_the_message(ucr, tmp_path):
    with zipfile.ZipFile(ucr.parent / "cmapss_FD001.zip") as archive:
        path = archive.extract("train_FD001.txt", tmp_path)
    units, lengths = np.unique(np.loadtxt(path, usecols=0), return_counts=True)
    outputs = follow_each_offer(path)
    assert f"groups    {len(units)}:" in outputs["--window"]
    assert "channels  24:" in outputs["--window"]
    assert f"length    {lengths.min()} to {lengths.max()}" in outputs["--series"]


def test_a_numeric_target_is_never_taken_for_classes(tmp_path):
    rows = np.arange(40)
    log = write_csv(tmp_path / "log.csv", {"x": np.sin(rows).round(3), "rul": 40 - rows})
    flags = ("--window", 20, "--target", "rul")
    error = error_of("train", log, *flags, "--model", "cnn", "--out", tmp_path / "run")
    assert "--model cnn is for classification" in error

    run("image", log, *flags, "--size", 4, "--out", tmp_path / "pictures")
    assert names_in(tmp_path / "pictures") == {"0.png", "1.png", "index.csv"}
    assert [float(row["label"]) for row in read_csv(tmp_path / "pictures/index.csv")] == [21, 1]
