"""One suite serves every back end.

With no GPU, the CUDA back end runs on CPU tensors: its Triton kernels through the interpreter, and
its CUDA C++ through `emulation`.
"""

import warnings

import pytest
import torch

from fusiongaf.imaging import backends, outputs
from fusiongaf.imaging.backends.interface import BackendFallbackWarning

GPU = torch.cuda.is_available()


@pytest.fixture(autouse=True)
def _mark_unwritten_pixels(monkeypatch):
    """Fresh outputs hold a value that no image has, so that an unwritten pixel fails."""
    allocate = outputs.allocate
    monkeypatch.setattr(outputs, "allocate", lambda *arguments: allocate(*arguments).fill_(-77))


@pytest.fixture(autouse=True)
def _no_fallback():
    """Otherwise a broken kernel would pass every test through the portable back end."""
    backends._for_device("cpu")  # An install with no C++ kernel falls back here, and is allowed.
    with warnings.catch_warnings(action="error", category=BackendFallbackWarning):
        yield


def use(name, monkeypatch):
    """Send every call to one back end, and return the device to put series on."""
    if name == "portable":
        monkeypatch.setattr(backends, "_for_device", lambda _: backends.portable)
    elif name == "native":
        pytest.importorskip("fusiongaf.imaging.backends.native", exc_type=ImportError)
    else:
        cuda = pytest.importorskip("fusiongaf.imaging.backends.cuda", exc_type=ImportError)
        if not GPU:
            from tests.imaging import emulation

            monkeypatch.setattr(cuda.launch, "run", emulation.run)
            monkeypatch.setattr(backends, "_for_device", lambda _: cuda)
    return torch.device("cuda" if GPU and name != "native" else "cpu")


@pytest.fixture(params=["native", "portable", "cuda"])
def device(request, monkeypatch):
    return use(request.param, monkeypatch)


@pytest.fixture
def cuda_device(monkeypatch):
    return use("cuda", monkeypatch)
