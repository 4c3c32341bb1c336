"""Real files, from the folder that FUSIONGAF_DATA names."""

import csv
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import wavfile

from fusiongaf.data import load, prepare
from tests.data.helpers import follow_each


def test_every_archive_set_has_its_published_shape(samples):
    for row in csv.DictReader((samples / "index.csv").read_text().splitlines()):
        data = load(row["name"].upper())
        X = np.concatenate([data.train.X, data.test.X])
        found = [len(data.train), len(data.test), X.shape[1], len(set(data.train.y))]
        assert found == [int(row[key]) for key in ("train", "test", "channels", "classes")], row[
            "name"
        ]
        shortest, longest = map(int, row["length"].split("-"))
        assert X.shape[2] == longest
        assert data.train.X.flags.writeable
        if shortest == longest:
            assert np.isnan(X).sum() == int(row["missing"])
        else:
            assert prepare(X).lengths.min() == shortest


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        *(
            (folder, "Chinatown")
            for folder in ("arff", "ts_univariate", "txt_spaces", "tsv", "zip")
        ),
        ("arff_relational", "BasicMotions"),
        ("ts_multivariate", "BasicMotions"),
        ("ts_missing", "DodgerLoopDay"),
        ("ts_unequal", "PickupGestureWiimoteZ"),
    ],
)
def test_every_format_of_a_set_gives_the_same_arrays(samples, folder, name):
    reference = load(name).splits
    for part, split in load(samples / "formats" / folder).splits.items():
        assert_array_equal(split.X, reference[part].X)
        assert split.y.tolist() == reference[part].y.tolist()


def test_the_other_formats(samples):
    coffee = np.loadtxt(samples / "formats/txt_commas/Coffee_TEST.txt", delimiter=",")
    assert_array_equal(load(samples / "formats/txt_commas").test.X[:, 0], coffee[:, 1:])
    assert load(samples / "formats/ts_timestamps").train.X[2].tolist() == [[4, 0, 1, 11]]
    har = load(samples / "formats/uci_har_layout").test
    assert_array_equal(
        har.X[:, 4],
        np.loadtxt(samples / "formats/uci_har_layout/test/Inertial Signals/body_gyro_y_test.txt"),
    )
    assert load(samples / "har.npz").test.groups.shape == (2996,)


def test_room_occupancy_in_one_call(samples):
    path = samples / "Occupancy_Estimation.csv"
    split = load(path, window=30).train
    table = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(2, 19))
    assert_array_equal(split.X, [table[start : start + 30, :16].T for start in split.starts])
    assert len(split) == 334
    assert set(split.y) == {0, 1, 2, 3}
    assert_array_equal(load("RoomOccupancy").train.X, split.X)


def test_every_sample_of_a_format_loads(samples):
    for path in (samples / "formats").iterdir():
        assert prepare(load(path).train).lengths.min() > 1


def test_bearing_recordings_in_folders(samples):
    data = load(samples / "cwru", window=2048)
    assert data.train.shape == data.test.shape == (180, 1, 2048)
    assert set(data.test.y) == {"ball", "inner", "outer"}
    assert len(set(data.train.groups)) == 9
    _, expected = wavfile.read(samples / "cwru" / data.test.index["file"][0])
    assert_array_equal(data.test.X[0, 0] * 2**15, expected[:2048])


def test_turbofans_load_by_following_the_message(samples, tmp_path):
    with zipfile.ZipFile(samples / "cmapss_FD001.zip") as archive:
        path = archive.extract("train_FD001.txt", tmp_path)
    table = np.loadtxt(path)
    for split in follow_each(path).values():
        assert set(split.groups) == set(table[:, 0])
        assert_array_equal(split.X[0, :, :30], table[:30, 2:].T)
