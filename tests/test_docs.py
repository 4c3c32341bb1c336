"""Run each page's Python examples in order, in an empty folder, and check its links."""

import multiprocessing
import os
import re
import runpy
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import fusiongaf

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# Importing these takes longer than most pages' examples.
SLOW_IMPORTS = ["torch", "timm", "sklearn.base", "matplotlib.pyplot", "pytorch_lightning"]


def python_blocks(page):
    text = page.read_text(encoding="utf-8")
    return re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def process_context():
    """Each page runs in a new process, forked from one that has made the slow imports.

    The pages get a reader's environment: no real data, no downloads and no Triton interpreter.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(SLOW_IMPORTS)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("FUSIONGAF_DATA", raising=False)
        patch.delenv("TRITON_INTERPRET", raising=False)
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("MPLBACKEND", "agg")
        # Otherwise an import that looks for a GPU would make CUDA unusable after the fork.
        patch.setenv("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        yield context


@pytest.mark.parametrize(
    "page", [page for page in PAGES if python_blocks(page)], ids=lambda page: page.name
)
def test_examples(page, process_context, tmp_path, monkeypatch):
    script = tmp_path / "page.py"
    script.write_text("\n".join(python_blocks(page)), encoding="utf-8")
    monkeypatch.chdir(tmp_path)  # A new process starts in this one's folder.
    # `exec` returns nothing, whereas `run_path` would send all the page's variables back.
    program = "import runpy; runpy.run_path('page.py', run_name='__main__')"
    with ProcessPoolExecutor(max_workers=1, mp_context=process_context) as pool:
        outcome = pool.submit(exec, program, {})
    assert outcome.result() is None


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_reference_is_complete():
    script = runpy.run_path(str(ROOT / "docs/api.py"))
    documented = {name for names in script["SECTIONS"].values() for name in names}
    subpackages = {"data", "estimators", "report"}
    assert set(fusiongaf.__all__) - subpackages <= documented


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/api.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["render_page"]()
