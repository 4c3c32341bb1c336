"""The device on which a network runs."""

import torch

from fusiongaf.options.checks import must_be
from fusiongaf.options.messages import Message, Option


def find_device(name: str | torch.device) -> torch.device:
    """The device of that name, if it exists. "auto" is a CUDA GPU if there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda", "mps") or not (index or "0").isdecimal():
        raise ValueError(must_be("device", "'auto', 'cpu', 'cuda', 'cuda:N' or 'mps'", name))
    count = _count_devices(kind)
    if int(index or 0) >= count:
        problem = f" was asked for, but torch finds {count} of that kind."
        raise ValueError(Message(Option("device", str(name)), problem))
    if kind == "cuda":
        return torch.device("cuda", int(index or torch.cuda.current_device()))
    return torch.device(kind)


def _count_devices(kind: str) -> int:
    if kind == "cuda":
        return torch.cuda.device_count()
    if kind == "mps":
        return int(torch.backends.mps.is_available())
    return 1


def supports_bfloat16(device: torch.device) -> bool:
    """Whether the device has bfloat16 instructions. Emulation would be slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    if device.type == "cpu":
        capabilities = torch.cpu.get_capabilities()
        return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return False
