"""Kernels run where numba cannot keep a cache."""

import os
import subprocess
import sys

USE_A_KERNEL = """
from numba import int64
from fusiongaf.forest.compiling import kernel, signature

@kernel(signature(x=int64, returns=int64))
def double(x):
    return 2 * x

print(double(21))
"""


def test_a_kernel_runs_when_neither_the_install_nor_the_home_can_be_written(tmp_path):
    # Not even root can make a folder where a file is, or inside a file.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    script = tmp_path / "script.py"
    script.write_text(USE_A_KERNEL)
    environment = os.environ | {
        "HOME": str(blocked),
        "XDG_CACHE_HOME": str(blocked),
        "NUMBA_CACHE_DIR": "",
    }
    result = subprocess.run(
        [sys.executable, script], env=environment, capture_output=True, text=True, check=True
    )
    assert result.stdout == "42\n"
    if sys.platform != "win32":  # There, numba does not read HOME.
        assert "NUMBA_CACHE_DIR" in result.stderr
