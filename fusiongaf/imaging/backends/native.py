"""The CPU back end, which hands tensors' addresses to the C++ kernel in csrc/cpu."""

import ctypes
import functools
import importlib
import os
from collections.abc import Sequence
from ctypes import c_double, c_int64, c_void_p
from types import ModuleType

import torch  # before the kernel, so that both share one OpenMP runtime
from torch import Tensor

from fusiongaf.imaging.backends.interface import (
    Capabilities,
    LineConfig,
    LineStatistics,
    Series,
    is_wide,
)
from fusiongaf.imaging.kernel_config import DTYPES, RULES, KernelConfig
from fusiongaf.options.imaging import NORMS, STRATEGIES

CAPABILITIES = Capabilities(float64=True, gradients=True, joint=True, markov=True)

# The kernel's builds, from the widest vectors to the narrowest.
BUILDS = {"AVX512": "_native_avx512", "AVX2": "_native_avx2", "DEFAULT": "_native"}


def supported_instruction_sets() -> list[str]:
    """Those that torch finds on this CPU, widest first. ATEN_CPU_CAPABILITY lowers its answer."""
    names = list(BUILDS)
    capability = torch.backends.cpu.get_cpu_capability()
    return names[names.index(capability) :] if capability in names else ["DEFAULT"]


def load_kernel(instruction_set: str) -> ModuleType:
    return importlib.import_module(f"fusiongaf.imaging.backends.{BUILDS[instruction_set]}")


def _load_widest_kernel() -> tuple[str, ModuleType]:
    *wider, plain = supported_instruction_sets()
    for instruction_set in wider:
        try:
            return instruction_set, load_kernel(instruction_set)
        except ImportError:
            continue  # The compiler could not make this build.
    return plain, load_kernel(plain)


INSTRUCTION_SET, _kernel = _load_widest_kernel()


class _Batch(ctypes.Structure):
    """`Batch` in csrc/cpu/series.h."""

    _fields_ = (
        ("data", c_void_p),
        ("element_bytes", c_int64),
        ("batch_size", c_int64),
        ("channels", c_int64),
        ("length", c_int64),
        ("batch_stride", c_int64),
        ("channel_stride", c_int64),
        ("time_stride", c_int64),
        ("lengths", c_void_p),
        ("min_length", c_int64),
        ("data_ranges", c_void_p),
        ("data_range_count", c_int64),
    )


class _Config(ctypes.Structure):
    """`KernelConfig` in csrc/cpu/config.h."""

    _fields_ = (
        ("height", c_int64),
        ("width", c_int64),
        ("field_count", c_int64),
        ("gasf_plane", c_int64),
        ("gadf_plane", c_int64),
        ("rp_plane", c_int64),
        ("dimension", c_int64),
        ("time_delay", c_int64),
        ("column_start", c_int64),
        ("norm", c_int64),
        ("rule", c_int64),
        ("threshold", c_double),
        ("sample_low", c_double),
        ("sample_high", c_double),
        ("pixel_type", c_int64),
        ("channels_last", c_int64),
        ("corners", c_int64),
        ("overlapping", c_int64),
    )


class _ImageGradient(ctypes.Structure):
    """`ImageGradient` in csrc/cpu/backward.h."""

    _fields_ = (
        ("data", c_void_p),
        ("batch_stride", c_int64),
        ("plane_stride", c_int64),
        ("row_stride", c_int64),
        ("column_stride", c_int64),
    )


class _Binning(ctypes.Structure):
    """`Binning` in csrc/cpu/binning.h."""

    _fields_ = (
        ("bins", c_int64),
        ("strategy", c_int64),
        ("normal_edges", c_void_p),
    )


class _LineConfig(ctypes.Structure):
    """`LineConfig` in csrc/cpu/quantify.h."""

    _fields_ = tuple((name, c_int64) for name in LineConfig._fields)


_is_forked = False


def _note_fork() -> None:
    global _is_forked
    _is_forked = True


os.register_at_fork(after_in_child=_note_fork)


def _threads() -> int:
    # OpenMP's threads do not survive a fork, and a child that asked for them would wait for ever.
    return 1 if _is_forked else torch.get_num_threads()


def _batch(series: Series) -> _Batch:
    values = series.values
    batch_size, channels, length = values.shape
    batch_stride, channel_stride, time_stride = values.stride()
    batch = _Batch()
    batch.data = values.data_ptr()
    batch.element_bytes = values.itemsize
    batch.batch_size = batch_size
    batch.channels = channels
    batch.length = length
    batch.batch_stride = batch_stride
    batch.channel_stride = channel_stride
    batch.time_stride = time_stride
    if series.lengths is not None:
        batch.lengths = series.lengths.data_ptr()
        batch.min_length = series.min_length
    rows = series.bound_rows()
    if rows is not None:
        batch.data_ranges = rows.data_ptr()
        batch.data_range_count = rows.numel() // 2
        batch.keep_alive = rows  # It may be a copy, which nothing else holds.
    return batch


@functools.lru_cache(maxsize=256)
def _config(config: KernelConfig) -> _Config:
    gasf_plane, gadf_plane, rp_plane = config.field_positions
    return _Config(
        height=config.size,
        width=config.columns,
        field_count=config.field_count,
        gasf_plane=gasf_plane,
        gadf_plane=gadf_plane,
        rp_plane=rp_plane,
        dimension=config.dimension,
        time_delay=config.time_delay,
        column_start=config.split,
        norm=NORMS.index(config.norm),
        rule=RULES.index(config.rule),
        threshold=config.level,
        sample_low=config.floor,
        sample_high=config.ceiling,
        pixel_type=DTYPES.index(config.dtype),
        channels_last=config.channels_last,
        corners=config.corners,
        overlapping=config.overlapping,
    )


def describe() -> str:
    vectors = "128-bit vectors" if INSTRUCTION_SET == "DEFAULT" else INSTRUCTION_SET
    return f"native C++, {vectors}, {_threads()} threads"


def prepare(series: Series) -> Series:
    dtype = series.values.dtype
    if dtype is not torch.float32 and dtype is not torch.float64:
        readable = torch.float64 if is_wide(dtype) else torch.float32
        series = series._replace(values=series.values.to(readable))
    if series.lengths is not None:
        series = series._replace(lengths=series.lengths.contiguous())
    return series


def paa(series: Series, origin: Tensor, count: int, overlapping: bool) -> Tensor:
    origin = origin.contiguous()
    means = origin.new_empty(*series.values.shape[:2], count)
    _kernel.paa(_batch(series), origin.data_ptr(), count, overlapping, means.data_ptr(), _threads())
    return means


def forward(gaf_series: Series, rp_series: Series, config: KernelConfig, out: Tensor) -> None:
    gaf_batch = _batch(gaf_series)
    rp_batch = gaf_batch if rp_series is gaf_series else _batch(rp_series)
    _kernel.forward(gaf_batch, rp_batch, _config(config), out.data_ptr(), out.nbytes, _threads())


def quantify(series: Series, config: KernelConfig, line_config: LineConfig) -> Tensor:
    shape = (*series.values.shape[:2], 2, len(LineStatistics._fields))
    statistics = series.values.new_empty(shape, dtype=torch.float64)
    lines = _LineConfig(*line_config)
    _kernel.quantify(_batch(series), _config(config), lines, statistics.data_ptr(), _threads())
    return statistics


def joint(series: Series, configs: Sequence[KernelConfig], out: Tensor) -> None:
    batch = _batch(series)
    channel_configs = (_Config * len(configs))(*map(_config, configs))
    _kernel.forward(batch, batch, channel_configs, out.data_ptr(), out.nbytes, _threads())


def backward(series: Series, config: KernelConfig, grad_output: Tensor) -> Tensor:
    series = prepare(series)
    grad_output = grad_output.to(torch.promote_types(config.dtype, torch.float32))
    batch_stride, plane_stride, row_stride, column_stride = grad_output.stride()
    image_grad = _ImageGradient(
        data=grad_output.data_ptr(),
        batch_stride=batch_stride,
        plane_stride=plane_stride,
        row_stride=row_stride,
        column_stride=column_stride,
    )
    grad = series.values.new_zeros(series.values.shape)
    _kernel.backward(_batch(series), _config(config), image_grad, grad.data_ptr(), _threads())
    return grad


def markov(series: Series, config: KernelConfig, edges: Tensor | None, out: Tensor) -> None:
    series = prepare(series)
    binning = _Binning(
        bins=config.n_bins,
        strategy=STRATEGIES.index(config.strategy),
        normal_edges=None if edges is None else edges.data_ptr(),
    )
    _kernel.markov(_batch(series), _config(config), binning, out.data_ptr(), out.nbytes, _threads())
