import json

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from fusiongaf.storage import read_model, replacing, write_model

LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
KEYS = st.text() | st.integers() | st.sampled_from(["$tuple", "$array"])
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner), max_leaves=8
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("storage") / "model.safetensors"


@given(VALUES)
def test_settings_come_back_as_they_went_in(path, value):
    write_model(path, {"value": value}, {})
    assert repr(read_model(path)[0]["value"]) == repr(value)


def test_arrays_keep_their_layout(path):
    grid = np.arange(12.0).reshape(3, 4)
    arrays = {"transposed": grid.T, "strided": grid[:, ::2], "scalar": np.array(3), "empty": np.zeros((0, 2), bool)}
    write_model(path, {}, arrays)
    for found in (read_model(path)[1], safetensors.numpy.load_file(path)):
        for name, array in arrays.items():
            np.testing.assert_array_equal(found[name], array, strict=True)


def test_every_changed_or_missing_byte_is_noticed(path):
    original = {"labels": ["a", "b"]}, {"weights": np.arange(4, dtype=np.float32)}
    write_model(path, *original)
    whole = path.read_bytes()
    for at in range(len(whole)):
        for broken in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            path.write_bytes(broken)
            with pytest.raises(ValueError, match=r"damaged|newer"):
                read_model(path)


def test_foreign_and_newer_files_say_so(path):
    safetensors.numpy.save_file({"a": np.zeros(1)}, path)
    with pytest.raises(ValueError, match="not a fusiongaf model"):
        read_model(path)
    safetensors.numpy.save_file({}, path, {"fusiongaf_format": "2", "settings": json.dumps({})})
    with pytest.raises(ValueError, match="newer fusiongaf"):
        read_model(path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "file"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(target) as partial:
        partial.write_text("new")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("file", "old")]
