import numpy as np
import pytest
from PIL import Image

from fusiongaf import fuse, load
from fusiongaf.report import export
from tests.cli.helpers import error_of, names_in, read_csv, run


def write_npz(path, X, y):
    np.savez(path, X=X, y=y)
    return path


def image(*arguments):
    """On the CPU, so that the images can be compared closely with those made here."""
    return run("image", *arguments, "--device", "cpu")


def read_png(path):
    return np.asarray(Image.open(path))


def test_one_array_is_written_in_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_CHUNK_VALUES", 5000)
    flags = ("--size", 8, "--threshold", "point", "--fields", "rp,mtf")
    image("generated-motions", "--out", tmp_path / "a.npy", *flags)

    data = load("generated-motions")
    X = np.concatenate([data.train.X, data.test.X])
    expected = fuse(X, 8, threshold="point", fields=["rp", "mtf"])
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), expected, atol=1e-6)
    index = read_csv(tmp_path / "a_index.csv")
    assert [row["label"] for row in index] == [*data.train.y, *data.test.y]
    assert [int(row["row"]) for row in index] == list(range(len(X)))


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--sample-range 0 1 --threshold none", {"sample_range": (0, 1)}),
        ("--no-normalize --norm l1", {"normalize": False, "norm": "l1"}),
        ("--data-range -1 2 --resize paa", {"data_range": (-1, 2), "resize": "paa"}),
        ("--fields mtf --n-bins 3", {"fields": "mtf", "n_bins": 3}),
    ],
)
def test_flags_reach_the_images(tmp_path, flags, options):
    X = np.random.default_rng(0).random((2, 20))
    source = write_npz(tmp_path / "d.npz", X, ["a", "b"])
    image(source, "--out", tmp_path / "a.npy", "--size", 6, *flags.split())
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), fuse(X, 6, **options), atol=1e-5)


def test_pictures_have_one_fixed_mapping_and_no_margin(tmp_path):
    source = write_npz(tmp_path / "d.npz", [[0, 1, 2.0], [0, 10, 20]], ["a", "b"])
    image(source, "--out", tmp_path / "rgb", "--size", 3, "--dimension", 1)

    picture = read_png(tmp_path / "rgb/a/0.png")
    np.testing.assert_array_equal(picture, read_png(tmp_path / "rgb/b/1.png"), strict=True)
    assert picture.shape == (3, 3, 3)
    assert picture.dtype == np.uint8
    # The first instant is at the bottom left: GASF 1, GADF 0, and a distance of 0.
    assert picture[-1, 0].tolist() == [255, 128, 0]
    assert picture[..., 2].tolist() == [[255, 128, 0], [128, 0, 128], [0, 128, 255]]


def test_thresholded_recurrences_are_black(tmp_path):
    source = write_npz(tmp_path / "d.npz", [[0, 1, 2.0], [0, 10, 20]], ["a", "b"])
    flags = ("--size", 3, "--dimension", 1, "--fields", "rp", "--threshold", 0.5)
    image(source, "--out", tmp_path / "grey", *flags)
    picture = read_png(tmp_path / "grey/a/0_rp.png")
    assert picture.tolist() == [[255, 255, 0], [255, 0, 255], [0, 255, 255]]


def test_labels_stay_text(tmp_path):
    labels = ["../up", "=1+1", "a/b", "A", "a", "CON", "..", "é" * 200, "-1", "index.csv"]
    source = write_npz(tmp_path / "d.npz", np.random.default_rng(0).random((10, 20)), labels)
    out = tmp_path / "out"
    image(source, "--out", out, "--size", 4)

    index = read_csv(out / "index.csv")
    assert [row["label"] for row in index] == [label.replace("=", "'=") for label in labels]
    files = sorted(out.glob("*/*.png"))
    assert len({file.parent.name.casefold() for file in files}) == len(labels)
    assert "%43ON" in names_in(out)
    assert files == sorted(out / row["file"].removeprefix("'") for row in index)
    assert names_in(tmp_path) == {"d.npz", "out"}


def test_unequal_lengths_gaps_and_no_labels(tmp_path):
    X = np.tile(np.arange(20.0), (2, 1))
    X[0, 4] = np.nan
    X[1, 15:] = np.nan
    np.save(tmp_path / "d.npy", X)
    result = image(tmp_path / "d.npy", "--out", tmp_path / "a.npy", "--size", 6)

    assert "interpolated 1 " in result.stderr
    expected = fuse([np.arange(20), np.arange(15)], 6)
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("out", "flags", "message"),
    [
        (".", "--dimension 1", "already exists"),
        ("new.npy", "", "too short for --dimension 3, --time-delay 4"),
        ("new", "", "too short"),
        ("new", "--threshold some", "--threshold must be"),
        ("new", "--dimension 1 --no-normalize", "Leave out --no-normalize"),
    ],
)
def test_nothing_is_overwritten_or_left_half_done(tmp_path, out, flags, message):
    source = write_npz(tmp_path / "d.npz", np.ones((2, 5)), [1, 2])
    assert message in error_of("image", source, "--out", tmp_path / out, *flags.split())
    assert names_in(tmp_path) == {"d.npz"}
