"""Redraw the generated blocks of the docs and the README from the files in benchmarks/results.

    python -m benchmarks.tables [SUBJECT ...]

A subject is a folder with a `tables.py`. That file defines `tables()`, which returns
`{page: {block name: text}}`. It may also define `headlines()`, which returns the subject's
sentences for the README's list of headline figures.
"""

import argparse
import importlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from benchmarks.common import pages

SUBJECTS = sorted(path.parent.name for path in Path(__file__).parent.glob("*/tables.py"))
_FIRST_SUBJECTS = ("transforms", "rqa", "ridge", "regression", "anomaly")


def _tables_module(subject: str) -> ModuleType:
    return importlib.import_module(f"benchmarks.{subject}.tables")


def _headline_order(subject: str) -> int:
    return _FIRST_SUBJECTS.index(subject) if subject in _FIRST_SUBJECTS else len(_FIRST_SUBJECTS)


def headlines() -> str:
    """The README's figures, from every subject."""
    sentences = []
    for subject in sorted(SUBJECTS, key=_headline_order):
        module = _tables_module(subject)
        if hasattr(module, "headlines"):
            sentences.extend(module.headlines())
    return "\n".join(f"- {sentence}" for sentence in sentences)


def blocks_by_page(subjects: Iterable[str] = SUBJECTS) -> dict[Path, dict[str, str]]:
    """The text of each generated block of these subjects, and of the README's figures."""
    found: dict[Path, dict[str, str]] = defaultdict(dict)
    for subject in subjects:
        for page, blocks in _tables_module(subject).tables().items():
            found[page].update(blocks)
    found[pages.README]["headlines"] = headlines()
    return dict(found)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("subjects", nargs="*", metavar="SUBJECT", help=", ".join(SUBJECTS))
    arguments = parser.parse_args()
    for subject in arguments.subjects:
        if subject not in SUBJECTS:
            parser.error(f"there is no subject {subject!r}; they are {', '.join(SUBJECTS)}.")

    for page, blocks in blocks_by_page(arguments.subjects or SUBJECTS).items():
        pages.publish(page, blocks)


if __name__ == "__main__":
    main()
