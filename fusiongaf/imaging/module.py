"""`fuse` as a layer."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from fusiongaf.imaging.backends.interface import widest_float
from fusiongaf.imaging.functional import SeriesLike, fuse
from fusiongaf.imaging.inputs import stack_range

_LONG_SERIES = 2**24


class Fusion(nn.Module):
    """A layer that calls `fuse` with these options.

    Its output follows the module's dtype, so `.half()` gives float16 images. `data_range` is part
    of the state dict, and stays float64 whatever the module is cast to.
    """

    data_range: Tensor | None
    pixel: Tensor  # It is empty, and only follows the module's dtype and device.

    def __init__(
        self,
        size: int | None = 64,
        *,
        data_range: SeriesLike | None = None,
        dtype: torch.dtype = torch.float32,
        **options: Any,
    ) -> None:
        super().__init__()
        for name in ("lengths", "out"):
            if name in options:
                raise TypeError(
                    f"{name} belongs to a batch, not to the layer: see Fusion.forward and fuse."
                )
        self.size = size
        self.options = options
        ends = None if data_range is None else stack_range(data_range).clone()
        self.register_buffer("data_range", ends)
        self._check_options(dtype)
        self.register_buffer("pixel", torch.empty(0, dtype=dtype), persistent=False)

    def _check_options(self, dtype: torch.dtype) -> None:
        """An empty batch costs nothing and meets every check, so bad options fail at once."""
        ends = torch.tensor([0, 1]) if self.data_range is None else self.data_range
        empty_batch = ends.new_empty(0, ends[0].numel(), _LONG_SERIES)
        fuse(empty_batch, self.size, data_range=ends, dtype=dtype, **self.options)

    def forward(self, x: SeriesLike, lengths: SeriesLike | None = None) -> Tensor:
        return fuse(
            x,
            self.size,
            data_range=self.data_range,
            lengths=lengths,
            dtype=self.pixel.dtype,
            **self.options,
        )

    def extra_repr(self) -> str:
        shown = {"size": self.size, **self.options}
        if self.data_range is not None:
            shown["data_range"] = self.data_range
        return ", ".join(f"{name}={value!r}" for name, value in shown.items())

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        # Move data_range, and do not cast it: bfloat16 would round 101325 and 101326 together.
        ends = self.data_range
        super()._apply(lambda tensor: tensor if tensor is ends else fn(tensor), recurse)
        if ends is None:
            return self
        if ends.is_meta:
            self.data_range = fn(ends)
        else:
            device = self.pixel.device
            self.data_range = ends.to(widest_float(device)).to(device)
        return self

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        # The saved range replaces this layer's, which may be absent or have another shape.
        saved = state_dict.get(prefix + "data_range")
        if saved is not None and (self.data_range is None or self.data_range.shape != saved.shape):
            dtype = widest_float(self.pixel.device)
            self.data_range = self.pixel.new_empty(saved.shape, dtype=dtype)
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
