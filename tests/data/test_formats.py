"""The archives' formats, NumPy's, and folders and zips of them."""

import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fusiongaf.data import load, text, zips
from tests.data.helpers import zipped

NAN = np.nan
TS = "# A comment\n@problemName toy\n@univariate false\n@classLabel true Up down\n@data\n"
RELATIONAL = """@relation toy
@attribute bag relational
@attribute a numeric
@end bag
@attribute c {Up,down}
@data
"""
PLAIN_ARFF = """@RELATION toy
@ATTRIBUTE 'att 1' REAL
@attribute 'att 2' numeric
@attribute kind {'a, b',c}
@DATA
"""
X = [[[1, NAN, 3], [4, 5, 6]], [[101325.001, 8, NAN], [9, NAN, NAN]]]


@pytest.mark.parametrize("block", [1, 1 << 20])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ts", TS + "1,?,3:4,5,6:Up\n\n101325.001, 8:9:down \n"),
        (
            "a.ts",
            "@timeStamps true\n"
            + TS
            + "(2,3),(0,1):(0,4),(1,5),(2,6):Up\n(0,101325.001),(1,8):(0,9):down\n",
        ),
        (
            "a.arff",
            RELATIONAL + "'1,?,3\\n4,5,6',Up\n% A comment\n\"101325.001,8,?\\n9,?,?\",'down'\n",
        ),
    ],
)
def test_channels_lengths_and_gaps(read, monkeypatch, name, content, block):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    split = read(content, name)
    assert_array_equal(split.X, X)
    assert split.y.tolist() == ["Up", "down"]
    assert_array_equal(read(content, name, columns=[1]).X, np.array(X)[:, 1:])


def test_ts_with_dates_and_no_labels(read):
    header = "@timestamps true\n@classlabel false\n@data\n"
    split = read(header + "(2007-01-01 00:00:00,1.5),(2007-01-01 00:01:00,2)", "a.ts")
    assert split.X.tolist() == [[[1.5, 2]]]
    assert split.y is None


def test_plain_arff(read):
    split = read(PLAIN_ARFF + "1,?,'a, b'\n% A comment\n3, 4, c\n", "a.arff")
    assert_array_equal(split.X, [[[1, NAN]], [[3, 4]]])
    assert split.y.tolist() == ["a, b", "c"]
    with pytest.raises(ValueError, match="line 6: sparse ARFF"):
        read(PLAIN_ARFF + "{0 1, 2 c}\n", "a.arff")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,x:3,4:Up", "'x' is not a number"),
        ("1,2:Up", "expected 2 channels, found 1"),
        ("1,2:3,4:sideways", "the label 'sideways' is not among those in the header"),
        ("1,2:3,4:?", "the label is missing"),
        ("1,2", "expected ':' and a label"),
        ("1,2:3:Up", "the header promises 2 values, found 1"),
        ("?,?:?,?:Up", "this series has no values"),
    ],
)
def test_a_broken_ts_names_its_line(read, line, message):
    with pytest.raises(ValueError, match=rf"a\.ts, line 9: {message}"):
        read(f"@equalLength true\n@seriesLength 2\n{TS}1,2:3,4:Up\n{line}\n", "a.ts")


def test_an_option_that_would_be_ignored_is_refused(read):
    with pytest.raises(ValueError, match="window= does not apply"):
        read(TS + "1,2:3,4:Up", "a.ts", window=2)


PAIR = {"Toy_TRAIN.tsv": "1\t0.5\t2\n2\t3\t4\n", "Toy_TEST.tsv": "x\t5\t6\t7\n"}
CLUTTER = {
    "Toy.txt": "About it",
    "README.md": "",
    "ToyDimension1_TRAIN.arff": "",
    "__MACOSX/._Toy_TRAIN.ts": "",
}


@pytest.mark.parametrize(
    "source", ["Toy", "Toy/Toy_TRAIN.tsv", "Toy.zip", "renamed.zip", "outer.zip"]
)
def test_train_and_test_pair_up(tmp_path, source):
    (tmp_path / "Toy.zip").write_bytes(zipped(PAIR | CLUTTER))
    (tmp_path / "renamed.zip").write_bytes(
        zipped({f"inner/{name}": text for name, text in PAIR.items()})
    )
    (tmp_path / "outer.zip").write_bytes(zipped({"Toy.zip": zipped(PAIR), "Toy.names": ""}))
    zipfile.ZipFile(tmp_path / "Toy.zip").extractall(tmp_path / "Toy")
    data = load(tmp_path / source)
    assert_array_equal(data.train.X, [[[0.5, 2, NAN]], [[3, 4, NAN]]])
    assert data.test.X.tolist() == [[[5, 6, 7]]]
    assert data.train.y.tolist() == ["1", "2"]
    assert data.test.y.tolist() == ["x"]


def test_a_test_file_loads_alone(read):
    read(PAIR["Toy_TRAIN.tsv"], "Toy_TRAIN.tsv")
    assert read(PAIR["Toy_TEST.tsv"], "Toy_TEST.tsv").y.tolist() == ["x"]


def test_a_pair_in_two_folders_and_a_file_that_is_left_out(read, tmp_path):
    members = {
        "a/Toy_TRAIN.tsv": PAIR["Toy_TRAIN.tsv"],
        "b/Toy_TEST.tsv": PAIR["Toy_TEST.tsv"],
        "valid.csv": "",
    }
    assert "files left out: valid.csv" in read(zipped(members), "set.zip").notes
    assert len(load(tmp_path / "set.zip").test) == 1


def test_a_pair_of_recordings_is_matched_by_column_name(tmp_path):
    (tmp_path / "train.csv").write_text("a,b\n0.1,0.2\n0.3,0.4\n")
    (tmp_path / "test.csv").write_text("b,a\n0.2,0.1\n0.4,0.3\n")
    data = load(tmp_path, window=2)
    assert data.train.X.tolist() == data.test.X.tolist() == [[[0.1, 0.3], [0.2, 0.4]]]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"a.csv": "", "b.csv": ""}, r"holds 2 data sets \(a.csv, b.csv\)"),
        ({"notes.md": ""}, "holds no data file"),
        (PAIR | {"../escaped.txt": ""}, "points outside"),
        (PAIR | {"/escaped.txt": ""}, "points outside"),
        ({"a.zip": zipped({"b.zip": zipped(PAIR)})}, "nested too deep"),
        ({"a_TRAIN.tsv": "1\t2\t7\n1\t2\tx\n"}, r"set\.zip.a_TRAIN\.tsv, line 2"),
    ],
)
def test_refused_zips_leave_nothing_behind(read, tmp_path, members, message):
    with pytest.raises(ValueError, match=message):
        read(zipped(members), "set.zip")
    assert [path.name for path in tmp_path.iterdir()] == ["set.zip"]


@pytest.mark.parametrize("name", ["big.zip", "big.npz", "big.xlsx"])
def test_the_limit_on_unpacked_size(read, monkeypatch, name):
    monkeypatch.setattr(zips, "LIMIT_BYTES", 1000)
    with pytest.raises(ValueError, match="past the limit"):
        read(zipped({"a_TRAIN.tsv": "0" * 1001}), name)


def test_the_har_layout_in_a_zip_in_a_zip(read, tmp_path):
    signals = [
        f"{sensor}_{axis}" for sensor in ("body_acc", "body_gyro", "total_acc") for axis in "xyz"
    ]
    members = {}
    for part in ("train", "test"):
        for index, signal in enumerate(signals):
            members[f"HAR/{part}/Inertial Signals/{signal}_{part}.txt"] = (
                f"  {index}.0e-001 -1.0e+000\n  1 2\n"
            )
        members |= {
            f"HAR/{part}/y_{part}.txt": "5\n1\n",
            f"HAR/{part}/subject_{part}.txt": "7\n9\n",
        }
        members[f"HAR/{part}/X_{part}.txt"] = "561 features"
    split = read(zipped({"UCI HAR Dataset.zip": zipped(members)}), "download.zip")
    assert split.X[0].tolist() == [[index / 10, -1] for index in range(9)]
    assert split.channels == signals
    assert split.y.tolist() == [5, 1]
    assert split.groups.tolist() == [7, 9]
    assert len(load(tmp_path / "download.zip").test) == 2
    with pytest.raises(ValueError, match=r"y_train\.txt: expected a line for each of 2 series"):
        read(zipped(members | {"HAR/train/y_train.txt": "5\n"}), "download.zip")


@pytest.mark.parametrize(
    ("shape", "dtype", "loaded", "kept"),
    [
        ((6,), "f2", (1, 1, 6), "f4"),
        ((2, 3), "i8", (2, 1, 3), "f8"),
        ((1, 2, 3), "f4", (1, 2, 3), "f4"),
    ],
)
def test_npy(tmp_path, shape, dtype, loaded, kept):
    np.save(tmp_path / "a.npy", np.arange(6, dtype=dtype).reshape(shape))
    split = load(tmp_path / "a.npy").train
    assert split.X.shape == loaded
    assert split.X.dtype == kept
    assert split.X.ravel().tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("key", ["{}_{}", "{}{}", "{1}_{0}"])
def test_npz_with_both_splits(tmp_path, key):
    arrays = {"X": X, "y": [b"a", b"b"], "subject": [[3], [4]]}
    named = {
        key.format(name, part): array
        for name, array in arrays.items()
        for part in ("train", "test")
    }
    np.savez(tmp_path / "a.npz", channels=["u", "v"], rate=50, **named)
    for split in load(tmp_path / "a.npz").splits.values():
        assert_array_equal(split.X, X)
        assert split.y.tolist() == ["a", "b"]
        assert split.groups.tolist() == [3, 4]
        assert split.channels == ["u", "v"]
        assert split.notes == ("arrays left out: rate",)


def test_npz_with_other_names(tmp_path):
    np.savez(tmp_path / "a.npz", X, [7, 8])
    with pytest.raises(ValueError, match="label='arr_1'"):
        load(tmp_path / "a.npz")
    assert load(tmp_path / "a.npz", label="arr_1").train.y.tolist() == [7, 8]
    np.savez(tmp_path / "a.npz", X=X, y=[1, 2, 3])
    with pytest.raises(ValueError, match=r"2 series came with labels of shape \(3,\)"):
        load(tmp_path / "a.npz")


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[1.0], [1.0, 2.0]], object))
    with pytest.raises(ValueError, match="nothing is unpickled"):
        load(tmp_path / "a.npy")
