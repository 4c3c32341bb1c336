"""`fuse` as a layer."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from .backends.interface import widest_float
from .functional import SeriesLike, fuse
from .inputs import stack_range


class Fusion(nn.Module):
    """A layer that calls `fuse` with these options.

    Its output follows the module's dtype, so `.half()` narrows the images. `data_range` is part of the state
    dict and stays float64 whatever the module is cast to.
    """

    data_range: Tensor | None
    pixel: Tensor

    def __init__(
        self,
        size: int | None = 64,
        *,
        data_range: SeriesLike | None = None,
        dtype: torch.dtype = torch.float32,
        **options: Any,
    ) -> None:
        super().__init__()
        if misplaced := sorted(options.keys() & {"lengths", "out"}):
            raise TypeError(f"{misplaced[0]} belongs to a batch, not to the layer: see Fusion.forward and fuse.")
        self.size, self.options = size, options
        self.register_buffer("data_range", None if data_range is None else stack_range(data_range).clone())
        # An empty batch costs nothing and goes through every check, so bad options fail here and not mid-run.
        ends = torch.tensor([0, 1]) if self.data_range is None else self.data_range
        fuse(ends.new_empty(0, ends[0].numel(), 2**24), size, data_range=ends, dtype=dtype, **options)
        self.register_buffer("pixel", torch.empty(0, dtype=dtype), persistent=False)

    def forward(self, x: SeriesLike, lengths: SeriesLike | None = None) -> Tensor:
        return fuse(x, self.size, data_range=self.data_range, lengths=lengths, dtype=self.pixel.dtype, **self.options)

    def extra_repr(self) -> str:
        ends = {} if self.data_range is None else {"data_range": self.data_range}
        return ", ".join(f"{name}={value!r}" for name, value in {"size": self.size, **self.options, **ends}.items())

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        # Moves data_range and does not cast it: half precision would round 101325 and 101326 together.
        ends = self.data_range
        super()._apply(lambda tensor: tensor if tensor is ends else fn(tensor), recurse)
        if ends is not None:
            device = self.pixel.device
            self.data_range = fn(ends) if ends.is_meta else ends.to(widest_float(device)).to(device)
        return self

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any, **named: Any) -> None:
        # The saved range replaces this layer's, whether that is absent, one pair, or a pair for each channel.
        if (saved := state_dict.get(prefix + "data_range")) is not None and (
            self.data_range is None or self.data_range.shape != saved.shape
        ):
            self.data_range = self.pixel.new_empty(saved.shape, dtype=widest_float(self.pixel.device))
        super()._load_from_state_dict(state_dict, prefix, *rest, **named)
