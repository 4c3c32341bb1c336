"""Where a network runs, and its own stream of random numbers there."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def find_device(name: str | torch.device) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda", "mps") or not (index or "0").isdecimal():
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda', 'cuda:N' or 'mps', got {name!r}.")
    found = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}[kind]
    if int(index or 0) >= found:
        raise ValueError(f"device {str(name)!r} was asked for, but torch finds {found} of that kind.")
    return torch.device("cuda", int(index or torch.cuda.current_device())) if kind == "cuda" else torch.device(kind)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Make `device` the current one and seed it and the CPU. Both get their random state back afterwards."""
    others = [] if device.type == "cpu" else [device]
    with (
        torch.random.fork_rng(others, device_type=device.type),
        torch.cuda.device(device if device.type == "cuda" else -1),
    ):
        torch.default_generator.manual_seed(seed)
        if others:
            torch.get_device_module(device).manual_seed(seed)
        yield
