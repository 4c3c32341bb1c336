"""A training step, replayed as a CUDA graph."""

import functools
import warnings
from collections.abc import Callable

import torch
from torch import Tensor

from fusiongaf.training.batches import Batch

_WARM_UP_STEPS = 3


@functools.cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    # One for all fits, since cuBLAS keeps a workspace for every stream that it has seen.
    return torch.cuda.Stream(device)


class Replayed:
    """Calls `step` on batches of one shape. The loss that it returns is overwritten by the next call.

    The first few calls run eagerly, so that kernels compile and the optimiser makes its state. They are real steps,
    and capturing runs nothing, so there is nothing to undo. `step` must not wait for the device, and whatever it reads
    (the weights, the optimiser's state, the learning rate) must from then on be changed only in place.
    """

    def __init__(self, step: Callable[[Batch], Tensor], device: torch.device) -> None:
        self.step, self.stream, self.calls = step, _side_stream(device), 0
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self, batch: Batch) -> Tensor:
        self.calls += 1
        if self.calls == 1:
            self.inputs = Batch(*map(torch.empty_like, batch))
        for fixed, fresh in zip(self.inputs, batch, strict=True):
            fixed.copy_(fresh)
        if self.calls <= _WARM_UP_STEPS:
            return self._warm_up()
        if self.calls == _WARM_UP_STEPS + 1:
            # Other threads, such as a server's, may go on using the device meanwhile.
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.loss = self.step(self.inputs)
        self.graph.replay()
        return self.loss

    def _warm_up(self) -> Tensor:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*capturable=True")
            loss = self.step(self.inputs)
        torch.cuda.current_stream().wait_stream(self.stream)
        return loss
