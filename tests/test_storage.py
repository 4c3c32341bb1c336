"""The model file's container, digests of settings, and atomic writes."""

import hashlib
import json
from dataclasses import dataclass, field

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from fusiongaf.storage import read_model, replacing, settings_digest, write_model

LEAVES = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), st.text(), st.binary()
)
KEYS = st.one_of(st.text(), st.integers(), st.sampled_from(["$tuple", "$array"]))


def containers_of(items):
    return st.one_of(st.lists(items), st.tuples(items, items), st.dictionaries(KEYS, items))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("storage") / "model.safetensors"


@given(st.recursive(LEAVES, containers_of, max_leaves=8))
def test_settings_come_back_as_they_went_in(path, value):
    write_model(path, {"value": value}, {})
    settings, _ = read_model(path)
    assert repr(settings["value"]) == repr(value)


def test_arrays_keep_their_layout(path):
    grid = np.arange(12.0).reshape(3, 4)
    arrays = {
        "transposed": grid.T,
        "strided": grid[:, ::2],
        "scalar": np.array(3),
        "empty": np.zeros((0, 2), bool),
    }
    write_model(path, {}, arrays)
    _, read_by_us = read_model(path)
    read_by_safetensors = safetensors.numpy.load_file(path)
    for name, array in arrays.items():
        np.testing.assert_array_equal(read_by_us[name], array, strict=True)
        np.testing.assert_array_equal(read_by_safetensors[name], array, strict=True)


def test_every_changed_or_missing_byte_is_noticed(path):
    write_model(path, {"labels": ["a", "b"]}, {"weights": np.arange(4, dtype=np.float32)})
    original = path.read_bytes()
    for position in range(len(original)):
        truncated = original[:position]
        changed = bytearray(original)
        changed[position] ^= 4
        for damaged in (truncated, changed):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"damaged|newer"):
                read_model(path)


def test_another_programs_file_is_refused(path):
    safetensors.numpy.save_file({"a": np.zeros(1)}, path)
    with pytest.raises(ValueError, match="not a fusiongaf model"):
        read_model(path)


def test_a_newer_format_is_refused(path):
    safetensors.numpy.save_file({}, path, {"fusiongaf_format": "2", "settings": json.dumps({})})
    with pytest.raises(ValueError, match="newer fusiongaf"):
        read_model(path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "file"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(target) as temporary:
        temporary.write_text("new")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "old"


@dataclass
class OldConfig:
    size: int
    fields: tuple = ("gasf",)


@dataclass
class RenamedConfig:
    size: int
    n_bins: int = 8
    fields: tuple = ("gasf",)
    notes: list = field(default_factory=list)


def test_a_digest_ignores_a_new_name_and_a_new_option_until_it_is_used():
    old = settings_digest({"imaging": OldConfig(32, ("rp",))})
    assert settings_digest({"imaging": RenamedConfig(32, fields=("rp",))}) == old
    assert settings_digest({"imaging": RenamedConfig(32, fields=("rp",), n_bins=4)}) != old

    defaults = {"norm": "l2"}
    assert settings_digest({"size": 8, "norm": "l2"}, defaults) == settings_digest({"size": 8})
    assert settings_digest({"size": 8, "norm": "l1"}, defaults) != settings_digest({"size": 8})


def test_a_digest_ignores_spelling():
    plain = {"range": (0, 10), "weights": {1: 2, "a": 3}}
    respelt = {"weights": {"a": 3.0, np.int64(1): 2}, "range": np.array([0.0, 10.0])}
    assert settings_digest(respelt) == settings_digest(plain)


def test_different_settings_have_different_digests():
    values = [None, 0, 0.5, "0", "None", b"0", [0], [[0]], [], {}, {0: 1}, {"0": 1}]
    digests = {settings_digest({"option": value}) for value in values}
    assert len(digests) == len(values)


def test_the_digest_itself_never_changes():
    """Files on users' disks hold these digests."""
    text = """{"'fields'": ["rp"], "'size'": 32}"""
    assert settings_digest(OldConfig(32, ("rp",))) == hashlib.sha256(text.encode()).hexdigest()
