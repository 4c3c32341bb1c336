"""Seeds, real data, and the markers that select tests for a GPU."""

import os
import signal
from pathlib import Path

import hypothesis
import pytest
import torch

HAS_GPU = torch.cuda.is_available()

# Triton reads this when it is first imported.
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"

# A broken kernel must fail its test, and not pass because the portable back end took over.
NO_FALLBACK = pytest.mark.filterwarnings(
    "error::fusiongaf.imaging.backends.interface.BackendFallbackWarning"
)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and the tests that send it would wait for ever.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "gpu: needs a CUDA GPU, and is skipped without one")
    config.addinivalue_line("markers", "uses_gpu: runs anywhere, and on the GPU if there is one")


def takes_a_gpu_fixture(item):
    """Whether a fixture of the imaging tests puts its series on the GPU, if there is one."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return "cuda_device" in item.fixturenames or parameters.get("device") in ("cuda", "portable")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects by marker
def pytest_collection_modifyitems(items):
    for item in items:
        if takes_a_gpu_fixture(item):
            item.add_marker(pytest.mark.uses_gpu)
        needs_gpu = item.get_closest_marker("gpu")
        if needs_gpu and not HAS_GPU:
            item.add_marker(pytest.mark.skip(reason="needs a CUDA GPU"))
        if needs_gpu or item.get_closest_marker("uses_gpu"):
            item.add_marker(NO_FALLBACK)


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
