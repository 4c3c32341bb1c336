"""Codes that stand for "no reading"."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fusiongaf.data import load
from tests.data.helpers import CASES, noise


def readings(values, **options):
    return load(pl.DataFrame({"v": values}), window=len(values), **options).train.X[0, 0]


def test_a_code_is_a_gap_with_a_note():
    split = load(CASES / "sentinel.csv", window=10).train
    flow = pl.read_csv(CASES / "sentinel.csv")["flow"].to_numpy()
    assert_array_equal(split.X.ravel(), np.where(flow == -9999, np.nan, flow))
    assert any("-9999 in flow" in note for note in split.notes)
    assert_array_equal(load(CASES / "sentinel.csv", window=10, missing=False).train.X.ravel(), flow)


@pytest.mark.parametrize("code", [-999, -9999, -99999])
@pytest.mark.parametrize("scale", [1, 20_000], ids=["small", "wide and positive"])
def test_codes_far_from_the_readings(code, scale):
    values = np.abs(noise(60)) * scale
    values[20:55] = code
    assert_array_equal(readings(values), np.where(values == code, np.nan, values))


@pytest.mark.parametrize(
    "values",
    [
        np.append(noise(200) * 600, -999),
        np.append(noise(50) - 1000, -999),
        np.append(noise(50), [-998, -9998, -1e6, 9999, -999.5]),
    ],
    ids=["among the readings", "beside them", "other outliers"],
)
def test_nothing_else_is_changed(values):
    assert_array_equal(readings(values), values)


def test_given_codes_replace_the_usual_ones():
    values = np.append(noise(20), [32767, -9999, 0])
    assert_array_equal(readings(values, missing=[32767, 0])[-3:], [np.nan, -9999, np.nan])


def test_codes_in_wide_tables_and_arrays(tmp_path):
    X = noise(40).reshape(4, 10)
    X[1, 3] = -9999
    np.save(tmp_path / "a.npy", X)
    assert np.isnan(load(pl.DataFrame(X)).train.X[1, 0, 3])
    split = load(tmp_path / "a.npy", missing=-9999).train
    assert np.isnan(split.X[1, 0, 3])
    assert split.load_options == {"missing": [-9999]}
