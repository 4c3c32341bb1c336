import os
from pathlib import Path

import hypothesis
import pytest
import torch

# Triton reads this when it is first imported.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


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
