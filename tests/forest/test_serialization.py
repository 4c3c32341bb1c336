"""Stored forests keep their predictions, and damaged ones are refused before any tree runs."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fusiongaf import load_model
from fusiongaf.estimators.saving import unpack
from fusiongaf.storage import read_model, write_model

# Two layers of "rf", "rsf", "drcif" and "pf", with three trees each, fitted on motions(12, 16).
# Never regenerate it.
FORMAT_1 = Path(__file__).with_name("format_1.safetensors")

PRINT_VOTES = """
import sys
import fusiongaf
import fusiongaf.report.cascade
from fusiongaf.data import motions

model = fusiongaf.load_model(sys.argv[1])
votes = 12 * model.predict_proba(motions(3, 16, seed=1))
print(*votes.round().astype(int).flat)
print("torch" in sys.modules)
"""


def test_a_file_of_format_1_predicts_as_it_did_and_needs_no_torch():
    printed = subprocess.check_output([sys.executable, "-c", PRINT_VOTES, FORMAT_1], text=True)
    votes, torch_was_imported = printed.splitlines()
    assert votes == "7 1 1 3 1 3 7 1 0 7 3 2"
    assert torch_was_imported == "False"


def test_a_file_of_format_1_is_saved_again_with_the_same_arrays(tmp_path):
    load_model(FORMAT_1).save(tmp_path / "model")
    settings, arrays = read_model(tmp_path / "model")
    original_settings, original_arrays = read_model(FORMAT_1)
    np.testing.assert_equal(arrays, original_arrays)
    np.testing.assert_equal(settings["fitted"], original_settings["fitted"])


@pytest.mark.parametrize("forest", ["0.0", "0.1", "0.2", "0.3", "1.0", "1.1"])
@pytest.mark.parametrize("value", [2**31 - 1, -(2**31)])
def test_every_index_that_is_out_of_range_is_refused(forest, value):
    settings, arrays = read_model(FORMAT_1)
    cells = [("roots", 1), ("children", 0), ("children", -1)]
    n_feature_columns = arrays[f"{forest}.tests"].shape[1]
    cells += [("tests", (0, column)) for column in range(n_feature_columns)]
    if len(arrays[f"{forest}.bank"]) > 0:
        cells.append(("bank_lengths", 0))

    for name, index in cells:
        key = f"{forest}.{name}"
        damaged = arrays[key].copy()
        damaged[index] = value
        with pytest.raises(ValueError, match=r"damaged: .* out of range"):
            unpack(settings, arrays | {key: damaged})


@pytest.mark.parametrize(
    ("key", "damage"),
    [
        ("0.1.children", lambda children: np.minimum(children, 0)),  # a loop
        ("0.1.children", lambda children: np.where(children > 0, len(children) - 1, children)),
        ("0.1.children", lambda children: children.astype(np.int64)),
        ("0.0.thresholds", lambda thresholds: thresholds + np.inf),
        ("0.2.thresholds", lambda thresholds: thresholds[:-1]),
        ("0.2.tests", lambda features: features[:, :4]),
        ("0.1.bank", lambda references: references[:, :4]),
        ("0.3.bank", lambda references: references[:1]),
        ("0.0.mixtures", lambda mixed_leaves: mixed_leaves[:, :1]),
    ],
)
def test_a_file_with_a_valid_checksum_and_broken_trees_is_refused(key, damage, tmp_path):
    settings, arrays = read_model(FORMAT_1)
    write_model(tmp_path / "model", settings, arrays | {key: damage(arrays[key])})
    with pytest.raises(ValueError, match="forest is damaged"):
        load_model(tmp_path / "model")
