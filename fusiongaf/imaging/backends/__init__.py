"""Three back ends behind one interface, and the one place that chooses between them."""

import functools
import importlib
import warnings
from typing import Any

import torch
from torch import Tensor

from ..eager import is_eager
from ..request import Request
from . import portable
from .interface import Backend, Series, widest_float

_KERNELS = {
    "cpu": ("native", "Reinstall fusiongaf with a C++ compiler at hand to build it."),
    "cuda": ("cuda", "It needs an NVIDIA GPU, triton and cuda-bindings, which come with torch on Linux."),
}


@functools.cache
def _for_device(device_type: str) -> Backend:
    if device_type not in _KERNELS:
        return portable
    name, remedy = _KERNELS[device_type]
    try:
        return importlib.import_module(f"{__name__}.{name}")
    except ImportError as error:
        message = f"fusiongaf's {device_type} kernel did not load ({error}), so slower plain torch serves. {remedy}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return portable


def _is_native(backend: Backend) -> bool:
    return hasattr(backend, "pull_back")


def choose(out: Tensor) -> Backend:
    backend = _for_device("cuda" if out.is_cuda else "cpu" if out.is_cpu else out.device.type)
    return portable if out.dtype == torch.float64 and not _is_native(backend) else backend


def native_for(series: Series) -> Any:
    """The C++ back end, which also has joint plots, Markov fields and gradients; or None if it cannot serve."""
    values, lengths, bounds, _ = series
    if not (is_eager(values, lengths, bounds) and values.is_cpu and values.numel()):
        return None
    return backend if _is_native(backend := _for_device("cpu")) else None


def describe() -> dict[str, str]:
    """The back end that serves each device of this machine."""
    kernels = {"cpu": f"native C++, {torch.get_num_threads()} threads"}
    for index in range(torch.cuda.device_count()):
        kernels[f"cuda:{index}"] = f"Triton and CUDA C++ on {torch.cuda.get_device_name(index)}"
    if torch.backends.mps.is_available():
        kernels["mps"] = ""
    return {
        device: "portable torch" if _for_device(torch.device(device).type) is portable else kernel
        for device, kernel in kernels.items()
    }


def paa_origin(series: Series) -> tuple[Tensor, Tensor | None]:
    """What window means are measured from, and the bounds measured from there.

    It is the first sample, so that a stuck sensor stays constant and an offset costs no digits.
    """
    origin, bounds = series.values[..., :1].detach().to(widest_float(series.values.device)), series.bounds
    if bounds is None:
        return origin, None
    origin = origin.clamp(bounds[..., :1], bounds[..., 1:])
    return origin, (bounds - origin).contiguous()


def resize(backend: Backend, series: Series, request: Request) -> tuple[Series, Series]:
    """The series behind the angular fields and behind the plot. PAA shortens each; bilinear leaves both to `paint`."""
    series = backend.admit(series)
    if not request.paa:
        return series, series
    origin, bounds = paa_origin(series)

    def shortened(count: int) -> Series:
        return Series(backend.shorten(series, origin, count), None, bounds, 0)

    embedded = shortened(request.size + request.reach)
    return shortened(request.size) if request.has_angles and request.reach else embedded, embedded


def paint(series: Series, request: Request, out: Tensor) -> None:
    if out.numel():
        backend = choose(out)
        backend.paint(*resize(backend, series, request), request, out)
