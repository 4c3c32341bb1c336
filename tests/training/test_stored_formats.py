"""Files of each checkpoint format load, resume and predict as they did.

The archives must never be regenerated. format_1.zip was written by commit 0662b0a. For each case,
an archive holds the options, the series, a checkpoint after 3 of 8 steps in float32, and the
unbroken run's model with its probabilities. Most weights are zero, which keeps it small.
"""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch

from fusiongaf import FusionClassifier, FusionDataModule, FusionModule, Split, load, load_model
from fusiongaf.estimators.unfamiliar import gaps
from tests.training.helpers import interrupted_after, small_classifier

FORMAT_1_CASES = ["weak-warp", "levels", "envelope", "crops", "long", "paper", "windows"]
CASES = [*FORMAT_1_CASES, "centered", "chosen-view"]


class Stored:
    """The cases of all archives, unpacked into one folder."""

    def __init__(self, folder):
        self.folder = folder
        self.arrays = {}
        self.options = {}
        for path in Path(__file__).parent.glob("format_*.zip"):
            with zipfile.ZipFile(path) as archive:
                archive.extractall(folder)
            with np.load(folder / "arrays.npz") as arrays:
                self.arrays.update(arrays)
            self.options.update(json.loads((folder / "options.json").read_text()))
        self.y = self.arrays["y"]

    def series(self, case):
        if case == "windows":
            return load(self.folder / "recording.npy", window=60, step=20).train
        return self.arrays[f"{case}.X"]

    def assert_same_probabilities(self, case, found, atol=1e-5):
        np.testing.assert_allclose(found, self.arrays[f"{case}.probabilities"], atol=atol)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return Stored(tmp_path_factory.mktemp("stored"))


@pytest.mark.parametrize("case", CASES)
def test_a_model_predicts_as_it_did_also_when_saved_again(stored, case, tmp_path):
    model = load_model(stored.folder / f"{case}.safetensors")
    stored.assert_same_probabilities(case, model.predict_proba(stored.series(case)))
    model.save(tmp_path / "again")
    again = load_model(tmp_path / "again")
    stored.assert_same_probabilities(case, again.predict_proba(stored.series(case)))


@pytest.mark.parametrize("case", CASES)
def test_a_checkpoint_ends_as_its_unbroken_run_did(stored, case, tmp_path):
    path = shutil.copy(stored.folder / f"{case}.ckpt", tmp_path)
    X = stored.series(case)
    model = FusionClassifier(**stored.options[case])
    with interrupted_after(5):  # which rewrites the file in the present format
        model.fit(X, stored.y, checkpoint=path)
    model.fit(X, stored.y, checkpoint=path)
    stored.assert_same_probabilities(case, model.predict_proba(X), atol=1e-3)
    unbroken = load_model(stored.folder / f"{case}.safetensors")
    assert model.setup_ == unbroken.setup_
    assert model.view_scores_ == unbroken.view_scores_


def test_a_run_of_format_1_keeps_its_series_with_long_gaps(stored, tmp_path, monkeypatch):
    """A new fit leaves such series out, but these weights were trained on them."""

    def first_series_has_a_gap(split, spacing):
        return np.arange(len(split))[:, None] == 0

    monkeypatch.setattr(gaps, "find_long_gaps", first_series_has_a_gap)
    path = shutil.copy(stored.folder / "paper.ckpt", tmp_path)
    X = stored.series("paper")
    model = FusionClassifier(**stored.options["paper"])
    with interrupted_after(5):
        model.fit(X, stored.y, checkpoint=path)
    model.fit(X, stored.y, checkpoint=path)
    stored.assert_same_probabilities("paper", model.predict_proba(X), atol=1e-3)
    with pytest.warns(UserWarning, match="are left out"):
        model.fit(X, stored.y)


@pytest.mark.parametrize(
    ("case", "change"),
    [
        ("weak-warp", {"augment": 1}),
        ("weak-warp", {"random_state": 1}),
        ("weak-warp", {"norm": "l1"}),
        ("weak-warp", {"view": "crops"}),
        ("levels", {"class_weight": {0: 2}}),
        ("envelope", {"view": "auto"}),
        ("crops", {"view": "auto", "crop": None}),
    ],
    ids=str,
)
def test_a_checkpoint_refuses_other_settings(stored, case, change):
    model = FusionClassifier(**stored.options[case] | change)
    with pytest.raises(ValueError, match="other data or settings"):
        model.fit(stored.series(case), stored.y, checkpoint=stored.folder / f"{case}.ckpt")


@pytest.mark.filterwarnings("ignore:::pytorch_lightning")
def test_a_lightning_checkpoint_predicts_and_resumes(stored):
    path = stored.folder / "module.ckpt"
    X = stored.series("weak-warp")
    loaded = FusionModule.load_from_checkpoint(path, map_location="cpu", weights_only=True).eval()
    stored.assert_same_probabilities("module", loaded(torch.from_numpy(X)).exp().detach())

    module = FusionModule("cnn", 1, 2, size=4, length=100, warp_share=0.5)
    trainer = pl.Trainer(
        accelerator="cpu",
        max_epochs=3,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(module, FusionDataModule(Split(X, stored.y), 4, validation=0), ckpt_path=path)
    assert trainer.global_step == 6
    assert module.model.config == loaded.model.config


def test_a_checkpoint_of_a_newer_format_says_so(stored, tmp_path):
    content = torch.load(stored.folder / "paper.ckpt", weights_only=True)
    content["fusiongaf"]["format"] = 99
    torch.save(content, tmp_path / "run.ckpt")
    with pytest.raises(ValueError, match="newer fusiongaf"):
        small_classifier().fit(stored.series("paper"), stored.y, checkpoint=tmp_path / "run.ckpt")
