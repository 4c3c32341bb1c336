"""Which files a run wrote. No other file is ever replaced or removed."""

import hashlib
import json
from pathlib import Path
from typing import Any

from fusiongaf.estimators.registry import TaskName

MODEL_FILE = "model.safetensors"
SETTINGS_FILE = "settings.json"

TRAINING_FILES = (
    MODEL_FILE,
    SETTINGS_FILE,
    "metrics.json",
    "predictions.csv",
    "learning_curve.png",
)
SEARCH_FILES = (*TRAINING_FILES, "trials.csv", "size_search.png")
RESULT_FILES = {"train": TRAINING_FILES, "search": SEARCH_FILES}
"""What each command may write, besides the plot of its task."""

PLOT_FILES: dict[TaskName, str] = {
    "classification": "confusion_matrix.png",
    "regression": "predictions.png",
    "anomaly detection": "anomaly_scores.png",
}
ALL_FILES = (*SEARCH_FILES, *PLOT_FILES.values())

_SETTINGS_KEYS = {"command", "data", "reading", "tested_on", "parameters"}


def checksums(folder: Path) -> dict[str, str]:
    """The SHA-256 of each file in the folder that has a result's name."""
    found = {}
    for name in ALL_FILES:
        if (folder / name).is_file():
            with (folder / name).open("rb") as file:
                found[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return found


def own_files(folder: Path, other_checksums: list[str]) -> dict[str, str]:
    """The checksums of the results in the folder that are still as a run wrote them.

    A finished run lists its files in its settings. `other_checksums` are those of a run that was
    stopped while it put its files in place.
    """
    found = checksums(folder)
    names = {name for name, checksum in found.items() if checksum in other_checksums}
    settings = read_json_object(folder / SETTINGS_FILE)
    if settings.keys() >= _SETTINGS_KEYS:
        names.add(SETTINGS_FILE)
        if "files" in settings:
            names.update(name for name in found if settings["files"].get(name) == found[name])
        elif settings["command"] in RESULT_FILES:
            # Version 0.1.0 listed no files.
            names.update(RESULT_FILES[settings["command"]], [PLOT_FILES["classification"]])
    return {name: checksum for name, checksum in found.items() if name in names}


def read_json_object(path: Path) -> dict[str, Any]:
    """A file that is absent, damaged or of another kind reads as empty."""
    if not path.is_file():
        return {}
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}
