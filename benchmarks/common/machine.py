"""Describe the machine on which a result was measured."""

import os
import platform
import re
from importlib import metadata
from pathlib import Path


def processor(device: str = "cpu") -> str:
    """The name of the CPU, or of the GPU for "cuda"."""
    if device == "cuda":
        import torch

        return torch.cuda.get_device_name()
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    match = re.search(r"model name\s*: (.*)", text)
    return match[1] if match else platform.machine()


def machine(*packages: str, device: str = "cpu") -> str:
    """The processor, its cores, and the versions of those `packages` that are installed."""
    facts = [processor(device), platform.system(), f"{os.cpu_count()} cores"]
    thread_limit = os.environ.get("OMP_NUM_THREADS")
    if thread_limit:
        facts.append(f"OMP_NUM_THREADS={thread_limit}")
    for name in packages:
        for distribution in metadata.distributions(name=name):
            facts.append(f"{name} {distribution.version}")
    return ", ".join(facts)
