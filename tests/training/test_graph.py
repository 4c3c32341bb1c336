"""The graphed step: on a GPU for real, and anywhere against a tape that has a graph's restrictions."""

import contextlib
import gc
from unittest import mock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fusiongaf import FusionClassifier, load_model
from fusiongaf.data import Split, motions
from fusiongaf.training import graph, loop
from fusiongaf.training.batches import SeriesSet
from fusiongaf.training.recipes import settle

on_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


class Tape(TorchDispatchMode):
    """Like a CUDA graph, it replays operators on the same memory with the same scalars, and runs no Python of ours."""

    def __init__(self):
        super().__init__()
        self.operators, self.replays = [], 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        # These wait for the device, or copy from the host.
        assert operator.overloadpacket.__name__ not in ("_local_scalar_dense", "nonzero", "lift_fresh", "equal")
        result = operator(*args, **kwargs or {})
        if not operator.is_view and operator.namespace != "profiler":
            self.operators.append((operator, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        for operator, args, kwargs, result in self.operators if self.replays > 1 else ():  # recording ran it once
            for old, new in zip(tree_leaves(result), tree_leaves(operator(*args, **kwargs)), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


@pytest.fixture
def tape(monkeypatch):
    tape = Tape()
    monkeypatch.setattr(graph, "_side_stream", mock.Mock())
    monkeypatch.setattr(torch.cuda, "current_stream", mock.Mock())
    monkeypatch.setattr(torch.cuda, "stream", lambda stream: contextlib.nullcontext())
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: tape)
    monkeypatch.setattr(torch.cuda, "graph", lambda tape, **options: tape)
    return tape


def ragged(count):
    split = motions(count, 24)
    X = split.X.copy()
    X[::3, :, 15:], X[1, :, 3:] = np.nan, np.nan
    return Split(X, split.y)


@pytest.mark.parametrize(
    ("network", "options", "narrow"),
    [
        ("cnn", {"weigh_channels": True}, False),
        ("cnn-mha", {"recipe": "paper"}, False),
        ("cnn-mha", {}, True),
        ("test_resnet", {"size": 16}, False),
        ("inception-time", {}, False),
        ("cnn", {"view": "envelope", "crop": 20}, True),
        ("cnn", {"view": "crops", "crop": 16}, False),
    ],
)
def test_replaying_the_step_gives_the_eager_weights(tape, network, options, narrow):
    def trained(graphed):
        job = loop.Job(settle(network, 3, 4, **{"size": 8} | options), False, 2, 4, (1, 2, 1, 1), 0)
        series = SeriesSet(ragged(10), np.arange(10) % 4)
        fit = loop.Fit(job, series, series, torch.device("cpu"), None)
        fit.narrow = narrow
        return fit.run(graphed=graphed, verbose=False), fit.model.state_dict()

    torch.testing.assert_close(trained(True), trained(False), rtol=0, atol=0)
    assert tape.replays == 3


@on_gpu
@pytest.mark.parametrize("network", ["cnn", "cnn-mha", "densenet121", "resnet50", "inception-time"])
def test_the_graph_learns_as_the_eager_step_does(network, tmp_path):
    options = {"size": 32, "epochs": 30, "pretrained": False, "random_state": 0}
    with mock.patch.object(
        torch.cuda.CUDAGraph, "replay", autospec=True, side_effect=torch.cuda.CUDAGraph.replay
    ) as spy:
        graphed = FusionClassifier(network, **options).fit(motions(), validation=motions(seed=2))
    eager = FusionClassifier(network, cuda_graph=False, **options).fit(motions())
    assert spy.call_count == 30 * 7 - 3
    assert graphed.history_["loss"][-1] == pytest.approx(eager.history_["loss"][-1], abs=0.1)
    new = motions(seed=1)
    assert graphed.score(new) > 0.9
    graphed.save(tmp_path / "model")
    on_cpu = load_model(tmp_path / "model").set_params(device="cpu")
    np.testing.assert_allclose(on_cpu.predict_proba(new), graphed.predict_proba(new), atol=0.02)


@on_gpu
def test_a_graphed_run_resumes_and_gives_back_its_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SAVE_EVERY", -1e9)
    classifier = FusionClassifier("cnn", epochs=10, threshold="point", random_state=0)
    with (
        mock.patch.object(loop.Fit, "_validate", side_effect=[None] * 20 + [KeyboardInterrupt]),
        pytest.raises(KeyboardInterrupt),
    ):
        classifier.fit(ragged(200), checkpoint=tmp_path / "run.ckpt")
    held = []
    for _ in range(3):
        assert classifier.fit(ragged(200), checkpoint=tmp_path / "run.ckpt").score(ragged(200)) > 0.8
        gc.collect()
        held.append(torch.cuda.memory_allocated())
    assert held[2] <= held[1]
