"""Which back end serves a call, what happens when one fails, and what `describe` reports."""

import json
import subprocess
import sys
import warnings
from types import SimpleNamespace

import pytest
import torch

from fusiongaf import fuse, joint_recurrence_plot, mtf
from fusiongaf.imaging import backends
from fusiongaf.imaging.backends import portable
from fusiongaf.imaging.backends.interface import (
    BackendFallbackWarning,
    BackendUnavailableError,
    Capabilities,
)
from tests.imaging.oracle import assert_matches

NO_COMPILER = BackendUnavailableError("There is no C compiler.", "Install gcc.")


def raises(error):
    def function(*arguments):
        raise error

    return function


@pytest.fixture
def backend(monkeypatch):
    """A CPU back end with no capabilities, whose functions a test may replace."""
    backend = SimpleNamespace(
        CAPABILITIES=Capabilities(),
        describe=lambda: "test kernels",
        prepare=portable.prepare,
        paa=portable.paa,
        forward=portable.forward,
    )
    monkeypatch.setattr(backends, "_serving", {"cpu": backend})
    monkeypatch.setattr(backends, "_failures", {})
    return backend


@pytest.mark.parametrize("function", ["prepare", "paa", "forward"])
@pytest.mark.parametrize("with_out", [False, True])
def test_a_back_end_that_cannot_launch_gives_way_with_one_warning(backend, function, with_out):
    setattr(backend, function, raises(NO_COMPILER))
    x = torch.randn(2, 1, 30)
    out = torch.empty(2, 3, 8, 8) if with_out else None
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            assert_matches(fuse(x, 8, resize="paa", out=out), x, 8, resize="paa")
        description = backends.describe()["cpu"]
    assert [warning.category for warning in caught] == [BackendFallbackWarning]
    assert "Install gcc." in str(caught[0].message)
    assert description == "portable torch. There is no C compiler. Install gcc."


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), MemoryError(), ValueError()], ids=repr)
def test_other_errors_leave_the_back_end_in_place(backend, error):
    backend.forward = raises(error)
    with pytest.raises(type(error)):
        fuse(torch.randn(30), 8)
    backend.forward = portable.forward
    assert backends.describe()["cpu"] == "test kernels"


def test_nothing_is_switched_if_plain_torch_fails_too(backend, monkeypatch):
    backend.forward = raises(NO_COMPILER)
    monkeypatch.setattr(portable, "forward", raises(RuntimeError("the device is lost")))
    with pytest.raises(RuntimeError, match="the device is lost"):
        fuse(torch.randn(30), 8)
    assert backends.choose(torch.empty(0), torch.float32) is backend


def test_a_back_end_gets_only_the_work_that_it_declares(backend):
    x = torch.randn(2, 2, 30)
    assert joint_recurrence_plot(x, 8).shape == (2, 8, 8)
    backend.forward = raises(AssertionError("this back end cannot do that"))
    assert mtf(x, 8).shape == (2, 2, 8, 8)
    assert_matches(fuse(x, 8, dtype=torch.float64), x, 8)
    assert_matches(fuse(x.requires_grad_(), 8), x, 8)


@pytest.mark.parametrize(
    ("forward", "expected"),
    [
        (lambda *arguments: arguments[-1].zero_(), "test kernels. WRONG"),
        (lambda *arguments: None, "test kernels. WRONG"),
        (raises(torch.OutOfMemoryError("no memory")), "FAILED to make a test image: no memory"),
    ],
    ids=["zeros", "unwritten", "full"],
)
def test_describe_reports_a_back_end_that_does_not_work(backend, forward, expected):
    backend.forward = forward
    assert backends.describe()["cpu"].startswith(expected)


@pytest.mark.uses_gpu
def test_every_device_of_this_machine_makes_the_test_image():
    for description in backends.describe().values():
        assert "WRONG" not in description
        assert "FAILED" not in description


# Each name is removed in a fork, before the package is imported. Torch is imported only once.
WITHOUT_A_PRIVATE_NAME = """
import json, os, sys, torch

for name in sys.argv[1:]:
    if os.fork() == 0:
        delattr(torch._C.DispatchKeySet if name == "raw_repr" else torch._C, name)
        from fusiongaf import gasf

        x = torch.tensor([0.0, 1.0, 2.0], requires_grad=True)
        image = gasf(x.detach())
        written = gasf(x.detach(), out=torch.empty(3, 3))
        (gradient,) = torch.autograd.grad(gasf(x)[0, 1], x)
        print(json.dumps([image[0].tolist(), written[0].tolist(), gradient.tolist()]), flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_torch_without_one_of_its_private_names_still_serves():
    names = [
        "_dispatch_tls_local_include_set",
        "_dispatch_keys",
        "raw_repr",
        "_AutoDispatchBelowAutograd",
        "_after_autograd_keyset",
    ]
    command = [sys.executable, "-c", WITHOUT_A_PRIVATE_NAME, *names]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    lines = result.stdout.splitlines()
    assert len(lines) == len(names), result.stderr
    for line in lines:
        image, written, gradient = json.loads(line)
        # The cosines are -1, 0 and 1, so the first row is -cos φⱼ.
        assert image == written == pytest.approx([1, 0, -1], abs=1e-6)
        assert gradient == pytest.approx([0.5, -1, 0.5], abs=1e-6)


def test_importing_the_package_registers_the_operator():
    script = "import fusiongaf.imaging, torch; torch.ops.fusiongaf.fuse"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
