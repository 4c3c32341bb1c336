"""Private random numbers for code that takes no generator, such as torch's and timm's layers."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import dropout
from torch.overrides import TorchFunctionMode

# The functions of `torch.nn.init` need no entry: they pass on `generator=None`.
_RANDOM_FUNCTIONS = {
    Tensor.bernoulli,
    Tensor.bernoulli_,
    Tensor.exponential_,
    Tensor.normal_,
    Tensor.random_,
    Tensor.uniform_,
    torch.bernoulli,
    torch.multinomial,
    torch.normal,
    torch.rand,
    torch.rand_like,
    torch.randint,
    torch.randn,
    torch.randn_like,
    torch.randperm,
}


def drawing_from(generator: torch.Generator | None) -> AbstractContextManager[Any]:
    """In this thread, initialisation, dropout and drop path use `generator`, if one is given.

    Seeding the global generator would not do, because all threads draw from it.
    """
    return nullcontext() if generator is None else _GeneratorMode(generator)


class _GeneratorMode(TorchFunctionMode):
    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.generator = generator

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if function is dropout:
            return self._dropout(*args, **kwargs)
        is_random = function in _RANDOM_FUNCTIONS or "generator" in kwargs
        if is_random and kwargs.get("generator") is None:
            kwargs = kwargs | {"generator": self.generator}
        return function(*args, **kwargs)

    def _dropout(self, x: Tensor, p: float, training: bool, inplace: bool) -> Tensor:
        """torch's dropout takes no generator."""
        if not (training and 0 < p < 1):
            return dropout(x, p, training, inplace)
        mask = torch.empty_like(x).bernoulli_(1 - p, generator=self.generator).div_(1 - p)
        return x.mul_(mask) if inplace else x * mask
