"""What a result was measured on."""

import os
import platform
import re
from importlib import metadata
from pathlib import Path


def processor(device: str = "cpu") -> str:
    if device == "cuda":
        import torch

        return torch.cuda.get_device_name()
    cpuinfo = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return found[1] if found else platform.machine()


def machine(*packages: str, device: str = "cpu") -> str:
    """The processor, its cores, and the versions of those `packages` that are installed."""
    versions = [f"{name} {found.version}" for name in packages for found in metadata.distributions(name=name)]
    threads = [f"OMP_NUM_THREADS={limit}"] if (limit := os.environ.get("OMP_NUM_THREADS")) else []
    return ", ".join([processor(device), platform.system(), f"{os.cpu_count()} cores", *threads, *versions])
