"""The graphed step: on a GPU for real, and anywhere against stand-ins with a graph's limits."""

import gc
import threading
import warnings
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fusiongaf import FusionClassifier, load_model
from fusiongaf.data import Split, motions
from fusiongaf.training import graph
from fusiongaf.training.batches import SeriesSet
from fusiongaf.training.checkpoint import TrainConfig
from fusiongaf.training.config import resolve_config
from fusiongaf.training.trainer import Trainer
from tests.training.helpers import interrupted_after

pytestmark = pytest.mark.filterwarnings("error::fusiongaf.training.graph.CaptureWarning")

# These wait for the device, or copy from the host.
UNCAPTURABLE = ("_local_scalar_dense", "nonzero", "lift_fresh", "equal")


class Tape(TorchDispatchMode):
    """Records operators, to repeat them on the same memory and with the same scalars."""

    def __init__(self):
        super().__init__()
        self.operators = []
        self.invalidated = False

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if operator.overloadpacket.__name__ in UNCAPTURABLE:
            self.invalidated = True
            raise RuntimeError("operation not permitted when stream is capturing")
        result = operator(*args, **kwargs)
        if not operator.is_view and operator.namespace != "profiler":
            self.operators.append((operator, args, kwargs, result))
        return result

    @torch.no_grad()
    def replay(self):
        for operator, args, kwargs, recorded in self.operators:
            result = operator(*args, **kwargs)
            for old, new in zip(tree_leaves(recorded), tree_leaves(result), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


class FakeGraph:
    """Like a CUDA graph: a capture changes no state, and a replay runs no Python of ours."""

    def __init__(self, cuda):
        self.cuda = cuda
        self.trainer = cuda.thread.trainer
        self.tape = Tape()

    def register_generator_state(self, generator):
        assert generator is self.trainer.generator

    def capture_begin(self, capture_error_mode):
        assert capture_error_mode == "thread_local"
        assert not gc.isenabled()
        assert self.cuda.current_stream() is not self.cuda.default_stream
        assert not self.cuda.capturing
        self.cuda.capturing = True
        self.cuda.generators_stuck = True
        self.cuda.capture_streams.append(self.cuda.current_stream())
        optimizer_state = tree_leaves(list(self.trainer.optimizer.state.values()))
        state = [*self.trainer.model.state_dict().values(), *optimizer_state]
        self.saved = [(tensor, tensor.clone()) for tensor in state]
        self.random_state = self.trainer.generator.get_state()
        self.tape.__enter__()

    def capture_end(self):
        self.tape.__exit__(None, None, None)
        self.cuda.capturing = False
        for tensor, value in self.saved:
            tensor.copy_(value)
        self.trainer.generator.set_state(self.random_state)
        for parameter in self.trainer.model.parameters():
            if parameter.grad is not None:
                parameter.grad.fill_(torch.nan)  # recorded, and never computed
        if self.tape.invalidated:
            raise RuntimeError("operation failed due to a previous error during capture")
        self.cuda.generators_stuck = False

    def replay(self):
        assert self.cuda.current_stream() is self.cuda.default_stream
        self.cuda.replays += 1
        self.tape.replay()

    def reset(self):
        self.tape.operators.clear()


class FakeCuda:
    """The streams and graphs of `torch.cuda`, on the CPU."""

    def __init__(self):
        self.thread = threading.local()
        self.default_stream = mock.Mock()
        self.capture_streams = []
        self.capturing = False
        self.generators_stuck = False  # as in torch 2.11, until a capture ends well
        self.replays = 0

    def current_stream(self):
        return getattr(self.thread, "stream", self.default_stream)

    @contextmanager
    def stream(self, stream):
        previous = self.current_stream()
        self.thread.stream = stream
        try:
            yield
        finally:
            self.thread.stream = previous

    def train(self, trainer, graphed):
        self.thread.trainer = trainer
        history = trainer.run(graphed=graphed, verbose=False)
        return history, trainer.model.state_dict()


@pytest.fixture
def cuda(monkeypatch):
    cuda = FakeCuda()
    monkeypatch.setattr(graph, "_idle_streams", defaultdict(list))
    monkeypatch.setattr(graph, "_invalid_graphs", [])
    monkeypatch.setattr(torch.cuda, "Stream", lambda device: mock.Mock())
    monkeypatch.setattr(torch.cuda, "current_stream", cuda.current_stream)
    monkeypatch.setattr(torch.cuda, "stream", cuda.stream)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: FakeGraph(cuda))
    return cuda


def ragged(count):
    split = motions(count, 24)
    X = split.X.copy()
    X[::3, :, 15:] = np.nan
    X[1, :, 3:] = np.nan
    return Split(X, split.y)


def make_trainer(network="cnn", bfloat16=False, **options):
    """A run of six steps, of which three come after the warm-up."""
    config = resolve_config(network, 3, 4, **{"size": 8} | options)
    train_config = TrainConfig(
        pretrained=False, epochs=2, batch_size=4, class_weight=(1, 2, 1, 1), seed=0
    )
    series = SeriesSet(ragged(10), np.arange(10) % 4)
    trainer = Trainer(config, train_config, series, torch.device("cpu"), validation=series)
    trainer.use_bfloat16 = bfloat16
    return trainer


def assert_identical(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    "options",
    [
        {"weigh_channels": True},
        {"center_images": True, "bfloat16": True},
        {"network": "cnn-mha", "recipe": "paper"},
        {"network": "cnn-mha", "bfloat16": True},
        {"network": "test_resnet", "size": 16},
        {"network": "inception-time"},
        {"view": "envelope", "crop": 20, "bfloat16": True},
        {"view": "crops", "crop": 16},
    ],
    ids=str,
)
def test_replaying_the_step_gives_the_eager_weights(cuda, options):
    graphed = cuda.train(make_trainer(**options), graphed=True)
    assert_identical(graphed, cuda.train(make_trainer(**options), graphed=False))
    assert cuda.replays == 3


def wait_for_the_device(cuda):
    torch.ones(1).item()


def copy_from_the_host(cuda):
    """torch refuses this itself, so the capture stays valid."""
    if cuda.capturing:
        raise RuntimeError("Cannot copy between CPU and CUDA tensors during CUDA graph capture")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(wait_for_the_device, "not permitted"), (copy_from_the_host, "Cannot copy")],
)
@pytest.mark.parametrize("stage", ["forward", "update"])
def test_a_failed_capture_goes_on_eagerly_and_loses_nothing(cuda, fault, cause, stage):
    trainer = make_trainer()
    streams = []

    def hook(*arguments):
        fault(cuda)
        if trainer.model.training:
            streams.append(cuda.current_stream())

    if stage == "forward":
        trainer.model.network.register_forward_hook(hook)
    else:
        trainer.optimizer.register_step_post_hook(hook)
    with pytest.warns(graph.CaptureWarning, match=f"cuda_graph=False.*{cause}") as caught:
        found = cuda.train(trainer, graphed=True)
    assert len(caught) == 1
    assert_identical(found, cuda.train(make_trainer(), graphed=False))
    assert set(streams[3:]) == {cuda.default_stream}
    assert cuda.replays == 0
    assert not cuda.generators_stuck
    assert gc.isenabled()


def test_ctrl_c_ends_the_capture_and_reaches_the_caller(cuda):
    def interrupt(*arguments):
        if cuda.capturing:
            raise KeyboardInterrupt

    trainer = make_trainer()
    trainer.model.network.register_forward_hook(interrupt)
    with pytest.raises(KeyboardInterrupt):
        cuda.train(trainer, graphed=True)
    assert not cuda.capturing
    assert cuda.current_stream() is cuda.default_stream
    assert gc.isenabled()
    assert not graph._capture_lock.locked()


def test_fits_in_threads_have_their_own_streams_and_capture_in_turn(cuda):
    trainers = [make_trainer(), make_trainer()]
    both_there = threading.Barrier(2, timeout=60)

    def meet_before_the_capture(trainer):
        def hook(*arguments):
            if trainer.step == 2:
                both_there.wait()

        trainer.optimizer.register_step_post_hook(hook)
        return cuda.train(trainer, graphed=True)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(meet_before_the_capture, trainers)
    assert len(set(cuda.capture_streams)) == 2
    alone = cuda.train(make_trainer(), graphed=True)
    assert len(set(cuda.capture_streams)) == 2  # a later fit reuses a stream
    assert_identical(first, alone)
    assert_identical(second, alone)


@pytest.mark.gpu
@pytest.mark.parametrize("network", ["cnn", "cnn-mha", "densenet121", "resnet50", "inception-time"])
def test_the_graph_learns_as_the_eager_step_does(network, tmp_path):
    options = {"size": 32, "epochs": 30, "pretrained": False, "random_state": 0, "view": "whole"}
    replay = torch.cuda.CUDAGraph.replay
    with mock.patch.object(torch.cuda.CUDAGraph, "replay", autospec=True) as spy:
        spy.side_effect = replay
        graphed = FusionClassifier(network, **options).fit(motions(), validation=motions(seed=2))
    eager = FusionClassifier(network, cuda_graph=False, **options).fit(motions())
    assert spy.call_count == 30 * 7 - 3
    assert graphed.history_["loss"][-1] == pytest.approx(eager.history_["loss"][-1], abs=0.1)
    new = motions(seed=1)
    assert graphed.score(new) > 0.9
    graphed.save(tmp_path / "model")
    on_cpu = load_model(tmp_path / "model").set_params(device="cpu")
    np.testing.assert_allclose(on_cpu.predict_proba(new), graphed.predict_proba(new), atol=1e-3)


@pytest.mark.gpu
def test_a_graphed_run_resumes_and_gives_back_its_memory(tmp_path):
    path = tmp_path / "run.ckpt"
    classifier = FusionClassifier("cnn", epochs=10, threshold="point", random_state=0)
    with interrupted_after(20):
        classifier.fit(ragged(200), checkpoint=path)
    allocated = []
    for _ in range(3):
        assert classifier.fit(ragged(200), checkpoint=path).score(ragged(200)) > 0.8
        gc.collect()
        allocated.append(torch.cuda.memory_allocated())
    assert allocated[2] <= allocated[1]


@pytest.mark.gpu
def test_two_graphed_fits_in_threads_both_learn():
    def accuracy(seed):
        classifier = FusionClassifier("cnn", epochs=30, random_state=seed, verbose=False)
        return classifier.fit(motions()).score(motions(seed=1))

    with ThreadPoolExecutor(2) as pool:
        assert min(pool.map(accuracy, range(4))) > 0.9


@pytest.mark.gpu
def test_a_backbone_that_may_not_be_capturable_trains():
    classifier = FusionClassifier("edgenext_xx_small", 32, epochs=5, pretrained=False)
    with warnings.catch_warnings(action="ignore", category=graph.CaptureWarning):
        classifier.fit(motions())
    assert classifier.history_["loss"][-1] < classifier.history_["loss"][0]
    assert torch.cuda.current_stream() == torch.cuda.default_stream()
    assert torch.rand(1, device="cuda").isfinite()
