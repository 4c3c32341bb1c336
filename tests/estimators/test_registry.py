"""The list of models: a new model needs its class and one entry, and nothing else."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest
import timm
from typer.testing import CliRunner

import fusiongaf
from fusiongaf import CascadeForestClassifier, DrCIFClassifier, FusionClassifier, load_model
from fusiongaf.cli import app
from fusiongaf.data import motions, prepare
from fusiongaf.estimators import registry
from fusiongaf.estimators.base import RunSummary, SeriesClassifier
from fusiongaf.estimators.registry import MODELS, NETWORK, ModelEntry, find_model, make_model
from fusiongaf.options.messages import as_message


class NearestLevel(SeriesClassifier):
    """Predicts the class whose mean value is nearest to the series' own."""

    def __init__(self, epochs=1):
        self.epochs = epochs

    def run_summary(self):
        return RunSummary(metrics={"levels": self.levels_}, notes=["one level for each class."])

    def _fit(self, split, codes):
        X = prepare(split).X
        self.levels_ = np.array([X[codes == code].mean() for code in range(len(self.classes_))])

    def _predict_proba(self, series):
        distances = np.abs(series.X.mean(axis=(1, 2))[:, None] - self.levels_)
        return np.eye(len(self.levels_))[distances.argmin(axis=1)]

    def _export(self):
        return {}, {"levels": self.levels_}

    def _restore(self, settings, arrays):
        self.levels_ = arrays["levels"]


class SmallDrCIF(DrCIFClassifier):
    """A subclass with an argument that its parent does not have."""

    def __init__(self, trees=2):
        super().__init__(trees, n_jobs=1, random_state=0)
        self.trees = trees


LABELS = np.arange(20) % 2
SERIES = np.tile(np.linspace(-1, 1, 16), (20, 1)) + 10 * LABELS[:, None]


@pytest.fixture
def listed_toy():
    entry = ModelEntry("level", __name__, "NearestLevel", help="Compares mean values.")
    MODELS.append(entry)
    yield entry
    MODELS.remove(entry)


def run_command(*arguments):
    result = CliRunner().invoke(app, [str(argument) for argument in arguments])
    assert result.exit_code == 0, result.exception
    return result


def test_a_listed_model_goes_through_the_commands(listed_toy, tmp_path):
    data = tmp_path / "data.npz"
    np.savez(data, X=SERIES, y=LABELS)
    run = tmp_path / "run"

    trained = run_command("train", data, "--model", "level", "--epochs", 7, "--out", run)
    metrics = json.loads((run / "metrics.json").read_text())
    assert "one level for each class." in trained.stderr
    assert metrics["accuracy"] == 1
    assert metrics["levels"] == pytest.approx([0, 10], abs=1e-5)

    loaded = load_model(run / "model.safetensors")
    assert type(loaded) is NearestLevel
    assert loaded.epochs == 7

    rows = csv.DictReader(run_command("predict", run, data).stdout.splitlines())
    assert [int(row["label"]) for row in rows] == LABELS.tolist()


def test_a_listed_model_joins_the_ensemble_by_name(listed_toy, tmp_path):
    network = FusionClassifier("cnn", 4, epochs=1, device="cpu")
    cascade = CascadeForestClassifier(["crf"], 2, max_layers=1, n_jobs=1)
    ensemble = fusiongaf.EnsembleClassifier(network, cascade, ["level"], weights=[0, 0, 1])
    ensemble.fit(SERIES, LABELS).save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert list(loaded.members_) == ["network", "cascade", "NearestLevel"]
    np.testing.assert_array_equal(loaded.predict_proba(SERIES), np.eye(2)[LABELS])


def test_an_unlisted_class_is_refused_before_anything_is_written(tmp_path):
    model = NearestLevel().fit(SERIES, LABELS)
    with pytest.raises(ValueError, match="NearestLevel cannot be saved"):
        model.save(tmp_path / "new folder" / "model")
    assert list(tmp_path.iterdir()) == []


def test_a_subclass_loads_as_its_parent(tmp_path):
    split = motions(12, 16)
    model = SmallDrCIF().fit(split)
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert type(loaded) is DrCIFClassifier
    assert loaded.n_estimators == 2
    np.testing.assert_array_equal(loaded.predict_proba(split), model.predict_proba(split))


@pytest.mark.parametrize("entry", MODELS, ids=lambda entry: entry.name)
def test_each_entry_matches_its_class(entry):
    model = make_model(entry.name, random_state=5)
    assert type(model) is getattr(fusiongaf, entry.class_name)
    assert model.random_state == 5
    if entry.task != "anomaly detection":  # a detector has no score to choose its size by
        assert entry.has_size == ("size" in model.get_params(deep=False))
    assert registry.entry_for_class(type(model)) is entry


def test_any_other_name_is_a_network():
    assert make_model("resnet50", size=48).network == "resnet50"
    names = ["cnn", "cnn-mha", "inception-time", *timm.list_models()]
    assert all(find_model(name) is NETWORK for name in names)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean cascade"):
        find_model("casade")


def test_the_ensemble_passes_options_to_its_network():
    ensemble = make_model("ensemble", random_state=1, size=12, device="cpu", n_jobs=3)
    expected = FusionClassifier("cnn", 12, device="cpu", random_state=1)
    assert ensemble.network.get_params() == expected.get_params()
    assert ensemble.n_jobs == 3
    assert make_model("ensemble", network="resnet50").network.network == "resnet50"


@pytest.mark.parametrize(("name", "option"), [("cascade", "epochs"), ("cnn", "network")])
def test_an_option_that_the_model_does_not_take_is_refused(name, option):
    with pytest.raises(ValueError) as caught:
        make_model(name, **{option: "resnet50"})
    message = as_message(caught.value)
    assert message.kind == "unused-option"
    assert message.options[0].name == option


def test_imports_are_light_and_documented_paths_resolve():
    program = """
import sys
import fusiongaf

assert fusiongaf.estimators.registry.find_model("cascade").help
assert not {"torch", "sklearn", "numpy"} & sys.modules.keys()
assert callable(fusiongaf.data.hold_out)
assert "torch" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
