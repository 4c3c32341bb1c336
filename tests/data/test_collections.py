"""Many files as one data set, and the formats that hold one recording."""

import shutil

import numpy as np
import polars as pl
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from fusiongaf.data import hold_out, load, prepare
from tests.data.helpers import CASES, follow_each, noise, offers, write_table

FOLDER = CASES / "one_file_each"


def recording(seed):
    return noise(128, seed).reshape(64, 2) / 8


def save(path, values, rate=100):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in (".wav", ".flac"):
        soundfile.write(path, values, rate)
    elif path.suffix == ".mat":
        savemat(path, {"left": values[:, 0], "right": values[:, 1], "Fs": rate})
    elif path.suffix == ".npy":
        np.save(path, values)
    elif path.suffix == ".parquet":
        pl.DataFrame(values, ["left", "right"]).write_parquet(path)
    else:
        write_table(path, pl.DataFrame(values, ["left", "right"]))
    return path


def test_a_folder_for_each_class():
    split = load(FOLDER).train
    assert split.channels == ["height", "speed"]
    assert split.y.tolist() == ["climb"] * 3 + ["cruise"] * 3
    assert prepare(split).lengths.tolist() == [10, 11, 12] * 2
    assert_array_equal(split.X[5].T, pl.read_csv(FOLDER / "cruise/run2.csv").drop("time"))
    assert split.groups.tolist() == split.index["file"].to_list()


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npy", ".mat", ".wav", ".flac"])
def test_classes_under_train_and_test(tmp_path, suffix):
    names = ["Train/a/1", "Train/a/2", "Train/b/1", "Test/b/1"]
    for seed, name in enumerate(names):
        save(tmp_path / "set" / f"{name}{suffix}", recording(seed))
    (tmp_path / "set/notes.txt").write_text("Recorded in May.")
    for source in (
        tmp_path / "set",
        shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set"),
    ):
        data = load(source, window=32)
        assert data.train.y.tolist() == ["a"] * 4 + ["b"] * 2
        assert len(set(data.train.groups)) == 3
        assert data.test.y.tolist() == ["b"] * 2
        assert_allclose(data.test.X[1].T, recording(3)[32:], atol=1e-4)
        assert "files left out: notes.txt" in data.train.notes


def test_a_list_of_paths_keeps_its_order():
    paths = [FOLDER / "cruise/run1.csv", FOLDER / "climb/run0.csv"]
    assert load(paths).train.y.tolist() == ["cruise", "climb"]
    assert load(paths[:1]).train.y is None
    assert len(load(FOLDER.glob("*/*.csv"), window=5).train) == 12


@pytest.mark.parametrize("spell", ["r{}.wav", "r{}", "audio/r{}.wav", "C:\\audio\\r{}.WAV"])
def test_a_table_of_labels(tmp_path, spell):
    for number in range(4):
        save(tmp_path / f"r{number}.wav", recording(number))
    columns = {
        "subject": ["p", "p", "q", "q", "r"],
        "name": [spell.format(number) for number in (3, 2, 1, 0, 9)],
        "finding": ["d", "c", "b", "a", "z"],
    }
    labels = write_table(tmp_path / "labels.csv", columns)
    split = follow_each(tmp_path)[f"labels={str(labels)!r}"]
    assert split.y.tolist() == ["a", "b", "c", "d"]
    assert split.groups.tolist() == ["q", "q", "p", "p"]


def test_a_table_of_labels_with_several_columns(tmp_path):
    for number in range(2):
        save(tmp_path / f"r{number}.csv", recording(number))
    labels = pl.DataFrame({"file": ["r0", "r1"], "wear": [0.5, 0.75], "kind": ["a", "b"]})
    assert follow_each(tmp_path, labels=labels)["label='kind'"].y.tolist() == ["a", "b"]
    assert load(tmp_path, labels=labels, target="wear").train.y.tolist() == [0.5, 0.75]
    with pytest.raises(ValueError, match="r0 has two labels"):
        load(tmp_path, labels=pl.concat([labels, labels.with_columns(kind=pl.lit("c"))]), label=2)


def test_folders_of_subjects(tmp_path):
    for subject in range(3):
        for name in ("sit", "walk"):
            save(tmp_path / f"nested/S{subject}/{name}/0.csv", recording(subject))
            columns = {"acc": noise(20), "activity": [name] * 20}
            write_table(tmp_path / f"flat/S{subject}/{name}.csv", columns)
    for folder in ("nested", "flat"):
        split = load(tmp_path / folder).train
        assert split.y.tolist() == ["sit", "walk"] * 3
        assert split.groups.tolist() == ["S0", "S0", "S1", "S1", "S2", "S2"]


def test_columns_are_matched_by_name_and_judged_over_all_files(tmp_path):
    for number in range(4):
        columns = {"n": np.arange(20), "acc": noise(20, number), "kind": [number // 2] * 20}
        columns = dict(reversed(columns.items())) if number % 2 else columns
        write_table(tmp_path / "ab"[number // 2] / f"{number}.csv", columns)
    split = load(tmp_path).train
    assert split.channels == ["acc"]
    assert_array_equal(split.X[:, 0], [noise(20, number) for number in range(4)])


def test_a_broken_file_is_named(tmp_path):
    shutil.copytree(FOLDER, tmp_path / "set")
    (tmp_path / "set/cruise/run1.csv").write_text("time,height,speed\n0,1.5,2\n1,1.5,2\n2,oops,2\n")
    with pytest.raises(ValueError, match=r"run1\.csv, line 4: in 'height'"):
        load(tmp_path / "set")


def test_files_of_different_rates(tmp_path):
    for name, rate in (("a", 100), ("b", 200)):
        save(tmp_path / name / "0.wav", np.sin(2 * np.pi * np.arange(2 * rate) / rate) / 2, rate)
    split = follow_each(tmp_path, window=50)["rate=100.0"]
    assert_allclose(split.X[:4], split.X[4:], atol=2e-3)


def test_matlab_files_that_number_their_variables(tmp_path):
    for name, number, ends in (("normal", 97, "DF"), ("inner", 105, "DFB")):
        arrays = {f"X{number:03}_{end}E_time": noise(64, number)[:, None] for end in ends}
        (tmp_path / name).mkdir()
        savemat(tmp_path / name / f"{number}.mat", arrays | {f"X{number:03}RPM": 1797})
    assert offers(tmp_path, window=32) == [("columns", ["DE_time", "FE_time"])]
    split = load(tmp_path, window=32, columns=["DE_time"]).train
    assert split.y.tolist() == ["inner"] * 2 + ["normal"] * 2
    new = load(tmp_path / "normal/97.mat", **split.load_options).train
    assert new.channels == split.channels
    assert_array_equal(new.X, split.X[2:])


def test_matlab_structures_and_arrays_of_series(tmp_path):
    savemat(tmp_path / "a.mat", {"bearing": {"gs": recording(0).T, "sr": 50, "load": "270"}})
    split = load(tmp_path / "a.mat").train
    assert_array_equal(split.X[0], recording(0).T)
    assert split.interval == pytest.approx(0.02)
    savemat(tmp_path / "b.mat", {"X": recording(0).T, "y": ["up", "down"]})
    assert load(tmp_path / "b.mat").train.y.tolist() == ["up", "down"]


def test_one_file_for_each_class_is_held_out_by_time(tmp_path):
    for seed, name in enumerate("abc"):
        save(tmp_path / name / "0.npy", noise(400, seed))
    split = load(tmp_path, window=10).train
    part = hold_out(split, random_state=0)
    assert set(split.y[part.train]) == set(split.y[part.test]) == set("abc")


def test_a_class_may_be_called_train(tmp_path):
    for seed, name in enumerate(["bus/test_1.csv", "train/test_1.csv"]):
        save(tmp_path / name, recording(seed))
    data = load(tmp_path)
    assert data.train.y.tolist() == ["bus", "train"]
    assert data.test is None
