import csv

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from fusiongaf import fuse, load
from fusiongaf.cli import app
from fusiongaf.report import export


def run(*arguments):
    return CliRunner().invoke(app, ["image", *map(str, arguments)], catch_exceptions=False)


def listed(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def save(path, X, y):
    np.savez(path, X=X, y=y)
    return path


def test_one_array_in_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_CHUNK_VALUES", 5000)
    run("generated-motions", "--out", tmp_path / "a.npy", "--size", 8, "--threshold", "point", "--fields", "rp,mtf")
    data = load("generated-motions")
    expected = fuse(np.concatenate([data.train.X, data.test.X]), 8, threshold="point", fields=["rp", "mtf"])
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), expected, atol=1e-6)
    rows = listed(tmp_path / "a_index.csv")
    assert [row["label"] for row in rows] == [*data.train.y, *data.test.y]
    assert [int(row["row"]) for row in rows] == list(range(len(expected)))


def test_pictures_have_one_fixed_mapping_and_no_margin(tmp_path):
    source = save(tmp_path / "d.npz", [[0, 1, 2.0], [0, 10, 20]], ["a", "b"])
    run(source, "--out", tmp_path / "rgb", "--size", 3, "--dimension", 1)
    first, second = (np.asarray(Image.open(tmp_path / "rgb" / name)) for name in ("a/0.png", "b/1.png"))
    np.testing.assert_array_equal(first, second, strict=True)
    assert (first.shape, first.dtype) == ((3, 3, 3), np.uint8)
    # The first instant is the bottom left: GASF 1, GADF 0, and a distance of 0.
    assert first[-1, 0].tolist() == [255, 128, 0]
    assert first[..., 2].tolist() == [[255, 128, 0], [128, 0, 128], [0, 128, 255]]

    run(source, "--out", tmp_path / "grey", "--size", 3, "--dimension", 1, "--fields", "rp", "--threshold", 0.5)
    assert np.asarray(Image.open(tmp_path / "grey/a/0_rp.png")).tolist() == [
        [255, 255, 0],
        [255, 0, 255],
        [0, 255, 255],
    ]


def test_labels_stay_text(tmp_path):
    labels = ["../up", "=1+1", "a/b", "A", "a", "CON", "..", "é" * 200, "-1", "index.csv"]
    run(
        save(tmp_path / "d.npz", np.random.default_rng(0).random((10, 20)), labels),
        "--out",
        tmp_path / "out",
        "--size",
        4,
    )
    rows = listed(tmp_path / "out/index.csv")
    assert [row["label"] for row in rows] == [label.replace("=", "'=") for label in labels]
    files = sorted((tmp_path / "out").glob("*/*.png"))
    assert len({file.parent.name.casefold() for file in files}) == 10
    assert files == sorted(tmp_path / "out" / row["file"].removeprefix("'") for row in rows)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["d.npz", "out"]


def test_unequal_lengths_gaps_and_no_labels(tmp_path):
    X = np.tile(np.arange(20.0), (2, 1))
    X[0, 4], X[1, 15:] = np.nan, np.nan
    np.save(tmp_path / "d.npy", X)
    assert "interpolated 1 " in run(tmp_path / "d.npy", "--out", tmp_path / "a.npy", "--size", 6).output
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), fuse([np.arange(20), np.arange(15)], 6), atol=1e-6)


def test_nothing_is_overwritten_or_left_half_done(tmp_path):
    source = save(tmp_path / "d.npz", np.ones((2, 5)), [1, 2])
    with pytest.raises(FileExistsError):
        run(source, "--out", tmp_path, "--dimension", 1)
    for out in "new.npy", "new":
        with pytest.raises(ValueError, match="too short"):
            run(source, "--out", tmp_path / out)
    assert list(tmp_path.iterdir()) == [source]
