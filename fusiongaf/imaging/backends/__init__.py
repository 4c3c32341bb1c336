"""Three back ends behind one interface, and the one place that chooses between them."""

import importlib
import threading
import warnings
from typing import cast

import torch
from torch import Tensor

from fusiongaf.imaging.backends import portable
from fusiongaf.imaging.backends.interface import (
    Backend,
    BackendFallbackWarning,
    BackendUnavailableError,
    LineConfig,
    Series,
    widest_float,
)
from fusiongaf.imaging.eager import is_eager
from fusiongaf.imaging.kernel_config import KernelConfig, resolve_config
from fusiongaf.options.messages import Message

PORTABLE = cast(Backend, portable)

# For each type of device: its back end, and what to do if that cannot be imported.
_MODULES = {"cpu": "native", "cuda": "cuda"}
_IMPORT_REMEDIES = {
    "cpu": "Reinstall fusiongaf with a C++ compiler at hand to build it.",
    "cuda": "It needs an NVIDIA GPU, triton and cuda-bindings, which come with torch on Linux.",
}

_serving: dict[str, Backend] = {}
_failures: dict[str, str] = {}
_failure_lock = threading.Lock()


def _for_device(device_type: str) -> Backend:
    if device_type not in _serving:
        _load(device_type)
    return _serving[device_type]


def _load(device_type: str) -> None:
    if device_type not in _MODULES:
        _serving[device_type] = PORTABLE
        return
    try:
        module = importlib.import_module(f"{__name__}.{_MODULES[device_type]}")
    except ImportError as error:
        reason = f"The kernel did not load ({error})."
        _fall_back(device_type, BackendUnavailableError(reason, _IMPORT_REMEDIES[device_type]))
    else:
        _serving.setdefault(device_type, cast(Backend, module))


def _fall_back(device_type: str, error: BackendUnavailableError) -> None:
    """From now on the portable back end serves this type of device. It warns once."""
    message = Message(
        f"fusiongaf makes images on {device_type} with plain torch, which is slower. {error}",
        kind="backend-unavailable",
    )
    with _failure_lock:
        if device_type not in _failures:
            # Warn first: where the warning is made an error, the next call must raise it too.
            warnings.warn(message, BackendFallbackWarning, stacklevel=2)
            _failures[device_type] = str(error)
        _serving[device_type] = PORTABLE


def _device_type(tensor: Tensor) -> str:
    # `tensor.device.type` takes five times as long as these flags.
    if tensor.is_cpu:
        return "cpu"
    return "cuda" if tensor.is_cuda else tensor.device.type


def choose(tensor: Tensor, dtype: torch.dtype) -> Backend:
    """The back end that makes images of this dtype on the device of `tensor`."""
    backend = _for_device(_device_type(tensor))
    if dtype is torch.float64 and not backend.CAPABILITIES.float64:
        return PORTABLE
    return backend


def for_direct_call(series: Series, config: KernelConfig) -> Backend:
    """The back end for work that has no operator: gradients, joint plots and Markov fields.

    A tracer cannot follow a direct call to a kernel, so it gets the portable back end.
    """
    values, lengths, bounds, _ = series
    if is_eager(values, lengths, bounds) and values.numel():
        return choose(values, config.dtype)
    return PORTABLE


def paa_origin(series: Series) -> tuple[Tensor, Tensor | None]:
    """What window means are measured from, and the bounds measured from there.

    It is the first sample, so that a stuck sensor stays constant and an offset costs no digits.
    """
    origin = series.values[..., :1].detach().to(widest_float(series.values.device))
    bounds = series.bounds
    if bounds is None:
        return origin, None
    origin = origin.clamp(bounds[..., :1], bounds[..., 1:])
    return origin, (bounds - origin).contiguous()


def prepare_inputs(backend: Backend, series: Series, config: KernelConfig) -> tuple[Series, Series]:
    """The series behind the angular fields, and those behind the recurrence plots.

    PAA shortens each to its own length. Bilinear resizing is left to the back end's `forward`.
    """
    series = backend.prepare(series)
    if not config.paa:
        return series, series
    origin, bounds = paa_origin(series)

    def shortened(count: int) -> Series:
        return Series(backend.paa(series, origin, count, config.overlapping), None, bounds, 0)

    rp_series = shortened(config.size + config.embedding_span)
    if config.has_gaf and config.embedding_span:
        return shortened(config.size), rp_series
    return rp_series, rp_series


def forward(series: Series, config: KernelConfig, out: Tensor) -> None:
    """Write the images of `series` to `out`, with the fastest back end that works."""
    if out.numel() == 0:
        return
    backend = choose(out, config.dtype)
    try:
        gaf_series, rp_series = prepare_inputs(backend, series, config)
        backend.forward(gaf_series, rp_series, config, out)
    except BackendUnavailableError as error:
        # A broken CUDA context also stops a launch. Then torch raises here, before the switch.
        gaf_series, rp_series = prepare_inputs(PORTABLE, series, config)
        PORTABLE.forward(gaf_series, rp_series, config, out)
        _fall_back(_device_type(out), error)


def quantify(series: Series, config: KernelConfig, line_config: LineConfig) -> Tensor:
    """The statistics of the plots' lines, with the fastest back end that works."""
    backend = for_direct_call(series, config)
    try:
        return backend.quantify(backend.prepare(series), config, line_config)
    except BackendUnavailableError as error:
        statistics = PORTABLE.quantify(PORTABLE.prepare(series), config, line_config)
        _fall_back(_device_type(statistics), error)
        return statistics


def describe() -> dict[str, str]:
    """For each device of this machine, the back end that serves it, after a trial."""
    devices = ["cpu"]
    devices += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if torch.backends.mps.is_available():
        devices.append("mps")
    return {device: _describe_device(torch.device(device)) for device in devices}


def _describe_device(device: torch.device) -> str:
    try:
        error = _trial_error(device)
    except RuntimeError as failure:  # Such as a GPU that is full. The others are still of interest.
        return f"FAILED to make a test image: {str(failure).strip().splitlines()[0]}"
    text = _for_device(device.type).describe()
    if device.type == "cuda":
        text += f" on {torch.cuda.get_device_name(device)}"
    if device.type in _failures:
        text += f". {_failures[device.type]}"
    if not error <= 1e-5:
        text += f". WRONG: a test image differs from plain torch's on the CPU by {error:.2g}."
    return text


def _trial_error(device: torch.device) -> float:
    """The largest difference between a tiny image on `device` and the portable one on the CPU."""
    # On a GPU the threshold "point" needs both Triton and NVRTC. Whole numbers make ties exact.
    config = resolve_config(size=16, threshold="point")
    values = (torch.arange(40, device="cpu") ** 2 % 23).float().view(1, 1, -1)
    series = Series(values, None, None, config.min_length)
    expected = values.new_empty(1, config.field_count, config.size, config.size)
    PORTABLE.forward(series, series, config, expected)
    image = torch.full_like(expected, torch.nan, device=device)
    forward(series._replace(values=values.to(device)), config, image)
    return (image.cpu() - expected).abs().max().item()
