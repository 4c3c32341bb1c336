"""What is particular to the CPU kernel: loading, threads and forks."""

import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from fusiongaf import fuse
from fusiongaf.imaging import backends


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.skipif(not os.environ.get("CI"), reason="only CI is sure to have had a compiler")
def test_the_kernel_loaded():
    assert backends.describe()["cpu"].startswith("native")


def test_without_the_kernel_torch_serves_and_says_so_once():
    script = (
        "import sys, warnings; warnings.simplefilter('always');"
        "sys.modules['fusiongaf.imaging.backends._native'] = None;"
        "from fusiongaf import gasf; print([gasf([0, 1])[0, 1].item() for _ in range(2)])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout == "[-1.0, -1.0]\n"
    assert result.stderr.count("kernel did not load") == 1


def test_a_cpu_call_loads_torch_alone():
    script = "import sys, fusiongaf; assert 'torch' not in sys.modules; fusiongaf.fuse(range(30)); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"triton", "torch._dynamo", "sympy", "matplotlib", "polars", "sklearn"}.intersection(loaded)


@pytest.mark.parametrize(
    ("shape", "size", "options"),
    [
        ((37, 2, 128), 61, {}),
        ((1, 1, 700), 603, {}),
        ((1, 3, 400), 250, {"memory_format": torch.channels_last}),
        ((2, 1, 2000), 64, {"threshold": "point"}),
        ((1, 1, 2000), 64, {"threshold": "distance"}),
        ((1, 1, 500_000), 64, {}),
        ((1, 1, 500_000), 64, {"resize": "paa"}),
    ],
    ids=str,
)
def test_the_thread_count_changes_no_bit(threads, shape, size, options):
    x = torch.randn(shape).cumsum(-1)
    threads(1)
    alone = fuse(x, size, **options)
    threads(3)
    assert torch.equal(fuse(x, size, **options), alone)


def test_pair_counts_past_32_bits(threads):
    # Of 70,000² pairs, 50.5% are 0 and the rest are 1. A count that wrapped would put the edge elsewhere.
    x = (torch.arange(70_000) % 20 < 9).float()
    threads(2)
    under, over = (fuse(x, 16, fields="rp", dimension=1, threshold="point", percentage=p) for p in (50.4, 50.6))
    assert under.min() == 0
    assert over.min() == 1


def image(x):
    return fuse(np.asarray(x)).numpy()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_do_not_hang(threads, monkeypatch):
    monkeypatch.undo()  # poisoning outputs uses torch's own threads, which do hang after a fork
    threads(2)
    x = torch.randn(64, 128)
    expected = image(x)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(image, [x.numpy()]).get(30), expected)
    loader = DataLoader(x, batch_size=32, num_workers=1, collate_fn=fuse, timeout=30, multiprocessing_context="fork")
    np.testing.assert_array_equal(torch.cat(list(loader)), expected)
