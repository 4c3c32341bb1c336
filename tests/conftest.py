"""Seeds, real data, and the markers that select tests for a GPU."""

import os
from pathlib import Path

import hypothesis
import pytest
import torch

HAS_GPU = torch.cuda.is_available()

# Triton reads this when it is first imported.
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a CUDA GPU, and is skipped without one")
    config.addinivalue_line("markers", "uses_gpu: runs anywhere, and on the GPU if there is one")


def runs_the_cuda_backend(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    device = parameters.get("device")
    return "cuda_device" in item.fixturenames or (isinstance(device, str) and device == "cuda")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects by marker
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("gpu") and not HAS_GPU:
            item.add_marker(pytest.mark.skip(reason="needs a CUDA GPU"))
        if runs_the_cuda_backend(item):
            item.add_marker(pytest.mark.uses_gpu)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def ucr():
    """The folder of UCR zips under FUSIONGAF_DATA."""
    folder = Path(os.environ.get("FUSIONGAF_DATA", "")) / "ucr"
    if not folder.is_dir():
        pytest.skip("FUSIONGAF_DATA does not name a folder of real data")
    return folder
