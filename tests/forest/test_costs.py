"""A fit that is too large is refused, and a long one is announced, before any tree is built."""

import tracemalloc
import warnings
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from fusiongaf import CascadeForestClassifier, DrCIFClassifier, ShapeletForestClassifier, load
from fusiongaf.data import dataset, two_patterns
from fusiongaf.forest.forest import SPLITTERS, Forest
from fusiongaf.options.messages import as_message


class FirstTreeReached(Exception):
    pass


def fail_at_the_first_tree(monkeypatch, error=FirstTreeReached):
    def fail(*_):
        raise error

    monkeypatch.setattr(Forest, "fit", fail)


def recording(folder, n_rows, n_channels):
    path = folder / "recording.npz"
    readings = np.random.default_rng(0).normal(size=(n_rows, n_channels)).astype(np.float32)
    np.savez(path, X=readings, y=np.arange(n_rows) * 4 // n_rows % 2)
    return path


@pytest.mark.parametrize("model", [CascadeForestClassifier(), ShapeletForestClassifier()])
def test_a_long_fit_is_announced_with_quicker_choices(monkeypatch, model):
    fail_at_the_first_tree(monkeypatch)
    X = np.zeros((40, 100_000), np.float32)
    model.set_params(n_jobs=2)
    with pytest.warns(match="will take roughly") as caught, pytest.raises(FirstTreeReached):
        model.fit(X, np.arange(40) % 2)

    message = as_message(caught[0].message)
    choices = {option.name: option.value for option in message.options}
    assert message.kind == "long-fit"
    assert choices["n_estimators"] < model.n_estimators
    assert choices.keys() <= model.get_params().keys()
    if isinstance(model, CascadeForestClassifier):
        assert choices["forests"] == ["bagged", "extra", "drcif"]


def test_a_short_fit_of_every_forest_gives_no_warning():
    model = CascadeForestClassifier(list(SPLITTERS), n_estimators=2, max_layers=1)
    with warnings.catch_warnings(action="error"):
        assert model.fit(two_patterns(20, 32)).n_layers_ == 1


def test_two_million_windows_are_refused_unbuilt_with_a_step_that_fits(monkeypatch, tmp_path):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=8e9))
    monkeypatch.delattr(dataset.Windows, "build")
    path = recording(tmp_path, n_rows=2_000_000, n_channels=1)
    model = CascadeForestClassifier(n_jobs=2)
    with pytest.raises(ValueError, match=r"GB of memory, and 8\.0 GB is free") as caught:
        model.fit(load(path, window=256, step=1).train)

    message = as_message(caught.value)
    [step] = message.options
    assert message.kind == "too-large"
    assert "\n" not in message
    assert model._plan(load(path, window=256, step=step.value).train).peak_bytes() < 8e9


def test_memory_that_runs_out_later_gives_the_same_kind_of_error(monkeypatch):
    fail_at_the_first_tree(monkeypatch, MemoryError)
    with pytest.raises(ValueError, match="at most 10 series") as caught:
        DrCIFClassifier().fit(two_patterns(20, 32))
    assert as_message(caught.value).kind == "too-large"


@pytest.mark.parametrize("name", ["crf", "drcif"])
def test_the_estimate_of_memory_is_close_to_the_real_peak(monkeypatch, tmp_path, name):
    # Chunks and the scaler's sample have a fixed size, which counts for nothing in a large fit.
    monkeypatch.setattr(dataset, "_CHUNK_VALUES", 1 << 14)
    monkeypatch.setattr("fusiongaf.forest.inputs._QUANTILE_SAMPLE_SIZE", 1 << 12)
    split = load(recording(tmp_path, n_rows=2000, n_channels=4), window=100, step=1).train
    model = CascadeForestClassifier([name], n_estimators=1, max_layers=1, n_jobs=1, random_state=0)
    model.fit(split[::200])  # This loads the compiled code.

    tracemalloc.start()
    model.fit(split)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 0.6 < peak / model._plan(split).peak_bytes() < 1.2


def test_chunks_change_no_tree(monkeypatch):
    rng = np.random.default_rng(0)
    series = [rng.normal(size=(2, rng.integers(8, 70))) for _ in range(20)]
    model = CascadeForestClassifier(
        ["rf", "rsf", "drcif", "pf"], n_estimators=2, max_layers=2, patience=None, random_state=0
    )
    _, whole = model.fit(series, np.arange(20) % 2)._export()
    monkeypatch.setattr(dataset, "_CHUNK_VALUES", 300)
    _, chunked = model.fit(series, np.arange(20) % 2)._export()
    np.testing.assert_equal(chunked, whole)
