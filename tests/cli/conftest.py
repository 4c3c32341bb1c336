from pathlib import Path
from typing import NamedTuple

import pytest

from tests.cli.helpers import SMALL_CNN, Result, run, write_motions


class TrainedRun(NamedTuple):
    folder: Path
    result: Result


@pytest.fixture(scope="session")
def motion_run(tmp_path_factory):
    """A finished run of the small CNN on a log of motions."""
    folder = tmp_path_factory.mktemp("motions")
    log = write_motions(folder / "log.csv")
    reading = ("--window", 32, "--step", 16, "--label", "code")
    training = (*SMALL_CNN, "--validation", 0.2, "--weigh-channels")
    result = run("train", log, "--out", folder / "run", *reading, *training)
    return TrainedRun(folder / "run", result)
