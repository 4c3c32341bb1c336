"""A training step, replayed as a CUDA graph."""

import gc
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

import torch
from torch import Tensor

from fusiongaf.options.messages import Message, Option
from fusiongaf.training.batches import Batch

_WARM_UP_STEPS = 3

# torch allows one capture at a time in a process. The lock also guards the two collections below.
_capture_lock = threading.Lock()
# Streams are reused, because cuBLAS keeps a workspace for every stream that it has seen.
_idle_streams: defaultdict[torch.device, list[torch.cuda.Stream]] = defaultdict(list)
# After a capture that CUDA invalidated, the allocator of torch 2.11 still points to its graph.
_invalid_graphs: list[torch.cuda.CUDAGraph] = []


class CaptureWarning(RuntimeWarning):
    """The step could not be captured, and training goes on without a graph."""


class GraphedStep:
    """Calls `step` on batches of one shape. The next call overwrites the loss that it returns.

    The first few calls run eagerly, so that kernels compile and the optimiser makes its state.
    They are real steps, and a capture runs nothing, so there is nothing to undo.

    `step` must not wait for the device, and must draw random numbers only from `generator`. All
    that it reads (weights, optimiser state, learning rate) must be changed only in place.

    Use it in a `with` block, during which it has a side stream to itself.
    """

    def __init__(
        self,
        step: Callable[[Batch], Tensor],
        optimizer: torch.optim.Optimizer,
        generator: torch.Generator,
    ) -> None:
        self._step = step
        self._optimizer = optimizer
        self._generator = generator
        self._calls = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __enter__(self) -> Self:
        device = self._generator.device
        with _capture_lock:
            idle = _idle_streams[device]
            self._stream = idle.pop() if idle else torch.cuda.Stream(device)
        return self

    def __exit__(self, *exception: object) -> None:
        with _capture_lock:  # destroying a graph could spoil another thread's capture
            self._graph = None
            _idle_streams[self._generator.device].append(self._stream)

    def __call__(self, batch: Batch) -> Tensor:
        self._calls += 1
        if self._calls <= _WARM_UP_STEPS:
            with self._on_side_stream():
                return self._step(batch)
        if self._calls == _WARM_UP_STEPS + 1:
            self._try_capture(batch)
        if self._graph is None:
            return self._step(batch)
        for static, new in zip(self._inputs, batch, strict=True):
            static.copy_(new)
        self._graph.replay()
        return self._loss

    def _try_capture(self, batch: Batch) -> None:
        self._inputs = Batch(*(part.clone() for part in batch))
        self._optimizer.zero_grad()
        try:
            with _capture_lock, _no_garbage_collection(), self._on_side_stream():
                torch.cuda.empty_cache()  # the graph's own pool cannot use cached memory
                self._graph = self._capture_step()
        except Exception as error:  # If the step itself is at fault, it will raise again eagerly.
            self._optimizer.zero_grad()  # any gradients were recorded, and never computed
            message = Message(
                "this network's step cannot be captured as a CUDA graph, so training goes on "
                "without one, more slowly. Pass ",
                Option("cuda_graph", False),
                f" to skip the attempt. The cause: {type(error).__name__}: {error}",
                kind="capture-failed",
            )
            warnings.warn(message, CaptureWarning, stacklevel=2)

    def _capture_step(self) -> torch.cuda.CUDAGraph:
        # `torch.cuda.graph` is not used: it waits for the whole device, and after a failure it
        # leaves the thread on the side stream.
        graph = self._begin_capture()
        try:
            self._set_capturable(True)
            self._loss = self._step(self._inputs)
        except BaseException:
            self._end_capture(graph, step_failed=True)
            raise
        finally:
            self._set_capturable(False)
        self._end_capture(graph, step_failed=False)
        return graph

    def _begin_capture(self) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        if torch.__version__ < "2.14":  # later versions register a generator at its first use
            graph.register_generator_state(self._generator)
        # Other threads may go on using the device meanwhile.
        graph.capture_begin(capture_error_mode="thread_local")
        return graph

    def _end_capture(self, graph: torch.cuda.CUDAGraph, *, step_failed: bool) -> None:
        """If the step failed, its error is the cause, and the one that must reach the caller."""
        try:
            graph.capture_end()
        except RuntimeError:
            graph.reset()
            _invalid_graphs.append(graph)
            self._release_generators()
            if not step_failed:
                raise
        if step_failed:
            graph.reset()

    def _release_generators(self) -> None:
        """In torch 2.11, a generator refuses eager use until some capture has ended well."""
        graph = self._begin_capture()
        self._inputs.y.add_(0)  # an empty graph would warn
        graph.capture_end()

    def _set_capturable(self, capturable: bool) -> None:
        """A fused optimiser computes the same either way, but checks this flag at each step."""
        for group in self._optimizer.param_groups:
            group["capturable"] = capturable

    @contextmanager
    def _on_side_stream(self) -> Iterator[None]:
        original = torch.cuda.current_stream()
        self._stream.wait_stream(original)
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            original.wait_stream(self._stream)


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """A collection might destroy a graph or an event, which CUDA forbids during a capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
