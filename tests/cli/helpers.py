"""Runs the command in this process, and makes the files that several tests read."""

import csv
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import numpy as np

from fusiongaf.cli import main
from fusiongaf.data import motions, two_patterns

# The device is fixed because tests compare results exactly.
SMALL_CNN = ("--model", "cnn", "--size", 8, "--epochs", 10, "--device", "cpu")
# It names no model, since ridge is the default. Without pretrained weights it downloads nothing.
SMALL_RIDGE = ("--size", 16, "--no-pretrained", "--device", "cpu")
TINY_FOREST = ("--model", "cascade", "--forests", "extra", "--n-estimators", 5)
RESULT_FILES = {
    "model.safetensors",
    "settings.json",
    "metrics.json",
    "predictions.csv",
    "confusion_matrix.png",
    "learning_curve.png",
}


class Result(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


def invoke(*arguments):
    stdout = io.StringIO()
    stderr = io.StringIO()
    exit_code = 0
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            exit_code = stop.code
    return Result(exit_code, stdout.getvalue(), stderr.getvalue())


def run(*arguments):
    """Run a command that must succeed."""
    result = invoke(*arguments)
    assert result.exit_code == 0, result.stderr
    return result


def error_of(*arguments):
    """Run a command that must fail, and return the last line that it prints."""
    result = invoke(*arguments)
    assert result.exit_code != 0, result.stdout
    return result.stderr.strip().splitlines()[-1]


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def read_csv(path):
    return parse_csv(path.read_text(encoding="utf-8"))


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def write_csv(path, columns):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))
    return path


def write_patterns(path, n_series=24, length=16):
    split = two_patterns(n_series, length)
    np.savez(path, X=split.X, y=split.y)
    return path


def write_motions(path, names=("subject", "x", "y", "z", "code"), n_unlabelled=0):
    """A log in which eight subjects each make four motions, for 64 rows each.

    The labels' column, "code", is not named like one, and one label looks like a formula.
    """
    split = motions(32, 64)
    x, y, z = split.X.transpose(1, 0, 2).reshape(3, -1)
    codes = np.repeat(split.y, 64).astype(object)
    codes[codes == "wave"] = "=wave()"
    codes[:n_unlabelled] = ""
    subjects = np.arange(len(x)) // 256
    columns = {"subject": subjects, "x": x, "y": y, "z": z, "code": codes, "heat": x * y + 1}
    return write_csv(path, {name: columns[name] for name in names})
