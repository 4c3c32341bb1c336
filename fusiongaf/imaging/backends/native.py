"""The CPU back end: hands addresses to the C++ kernel in csrc/cpu."""

import functools
import os
from collections.abc import Sequence

import torch  # before the extension, so that both share one OpenMP runtime
from torch import Tensor

from fusiongaf.imaging.config import NORMS, STRATEGIES
from fusiongaf.imaging.kernel_config import DTYPES, RULES, KernelConfig
from . import _native  # type: ignore[attr-defined]
from .interface import Capabilities, Series, is_wide

CAPABILITIES = Capabilities(float64=True, gradients=True, joint=True, markov=True)

_forked = False


def _note_fork() -> None:
    global _forked
    _forked = True


os.register_at_fork(after_in_child=_note_fork)


def _threads() -> int:
    # OpenMP's threads do not survive a fork, and a child that asked for them would wait for ever.
    return 1 if _forked else torch.get_num_threads()


def describe() -> str:
    return f"native C++, {_threads()} threads"


def prepare(series: Series) -> Series:
    values, lengths, bounds, shortest = series
    if values.dtype not in (torch.float32, torch.float64):
        values = values.to(torch.float64 if is_wide(values.dtype) else torch.float32)
    elif lengths is None:
        return series
    return Series(values, None if lengths is None else lengths.contiguous(), bounds, shortest)


def _batch(series: Series, rows: Tensor | None) -> tuple[int, ...]:
    values, lengths = series.values, series.lengths
    return (
        *(values.data_ptr(), values.dtype == torch.float64, *values.shape, *values.stride()),
        *(0 if lengths is None else lengths.data_ptr(), series.min_length),
        *((0, 0) if rows is None else (rows.data_ptr(), rows.numel() // 2)),
    )


@functools.lru_cache(maxsize=256)
def _settings(config: KernelConfig) -> tuple[float, ...]:
    return (
        *(config.size, config.columns, config.field_count, *config.field_positions),
        *(config.dimension, config.time_delay, config.split),
        *(NORMS.index(config.norm), RULES.index(config.rule), config.level, config.floor, config.ceiling),
        *(DTYPES.index(config.dtype), config.channels_last, config.corners),
    )


def paa(series: Series, origin: Tensor, count: int) -> Tensor:
    origin = origin.contiguous()
    means = origin.new_empty(*series.values.shape[:2], count)
    _native.shorten(_batch(series, None), origin.data_ptr(), count, means.data_ptr(), _threads())
    return means


def forward(gaf_series: Series, rp_series: Series, config: KernelConfig, out: Tensor, factors: Sequence[KernelConfig] = ()) -> None:
    """Given `factors`, a config for each channel, it paints joint plots."""
    rows = gaf_series.bound_rows()
    first = _batch(gaf_series, rows)
    second = first if rp_series is gaf_series else _batch(rp_series, rows)
    _native.paint(
        first, second, _settings(config), tuple(map(_settings, factors)), out.data_ptr(), out.nbytes, _threads()
    )


def joint(series: Series, configs: Sequence[KernelConfig], out: Tensor) -> None:
    forward(series, series, configs[0], out, configs)


def backward(series: Series, config: KernelConfig, grad_output: Tensor) -> Tensor:
    """The gradient of the series, from that of their bilinear images."""
    series, grad_output = prepare(series), grad_output.to(torch.promote_types(config.dtype, torch.float32))
    rows, gradient = series.bound_rows(), series.values.new_zeros(series.values.shape)
    pixels = (grad_output.data_ptr(), *grad_output.stride())
    _native.pull_back(_batch(series, rows), _settings(config), pixels, gradient.data_ptr(), _threads())
    return gradient


def markov(series: Series, config: KernelConfig, edges: Tensor | None, out: Tensor) -> None:
    """Markov transition fields, (batch, channels, size, size). `edges`, in float64, are for the normal strategy."""
    series = prepare(series)
    rows, binning = series.bound_rows(), (config.n_bins, STRATEGIES.index(config.strategy), 0 if edges is None else edges.data_ptr())
    _native.markov(_batch(series, rows), _settings(config), binning, out.data_ptr(), out.nbytes, _threads())
