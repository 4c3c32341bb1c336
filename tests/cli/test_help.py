"""`--help`, `--version`, and how flags and messages are spelled."""

import shlex
import subprocess
import sys
import tomllib
import warnings
from pathlib import Path
from unittest import mock

import pytest
import typer

from fusiongaf.cli import app
from fusiongaf.cli.flags import flag_name
from fusiongaf.cli.options import with_model_flags, with_reading_flags
from fusiongaf.cli.printing import render
from fusiongaf.estimators.registry import MODELS
from fusiongaf.options.imaging import OPTIONS
from fusiongaf.options.messages import Message, Option
from tests.cli.helpers import error_of, run

ROOT = Path(__file__).parents[2]
COMMANDS = [command.callback.__name__ for command in app.registered_commands]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_is_plain_and_fits_a_terminal(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = run(command, "--help").stdout
    assert "<bool>" not in text
    for line in text.splitlines():
        assert len(line) <= 80
        assert line.count("<") == line.count(">"), "a list of choices is wrapped"


@pytest.mark.parametrize("command", ["image", "train", "search"])
def test_every_imaging_option_is_a_flag(command):
    words = run(command, "--help").stdout.split()
    assert [name for name in OPTIONS if flag_name(name) not in words] == []


def test_help_lists_the_models():
    for command in ("train", "search"):
        section = run(command, "--help").stdout.partition("Models:")[2]
        listed = [line.split()[0] for line in section.splitlines() if line[2:3].isalpha()]
        assert listed == [entry.name for entry in MODELS if entry.has_size or command == "train"]


def test_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert run("--version").stdout == f"fusiongaf {project['version']}\n"


def test_help_loads_no_large_library():
    script = (
        "import sys; from fusiongaf.cli import app\n"
        f"for command in {COMMANDS}: app([command, '--help'], standalone_mode=False)\n"
        "sys.exit(' '.join(sys.modules.keys() & {'torch', 'sklearn', 'polars', 'numpy'}) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def options_from(flags):
    """The options that the library would get for this part of a command line."""
    received = {}

    @with_model_flags
    @with_reading_flags
    def command(reading, model_options):
        received.update(reading | model_options)

    parser = typer.Typer()
    parser.command()(command)
    parser(shlex.split(flags), standalone_mode=False)
    return received


@pytest.mark.parametrize(
    ("option", "flags"),
    [
        (Option("window", 128), "--window 128"),
        (Option("label", False), "--no-label"),
        (Option("label", "heart rate (bpm)"), "--label 'heart rate (bpm)'"),
        (Option("label", "$HOME"), "--label '$HOME'"),
        (Option("label", "-x"), "--label -x"),
        (Option("time", "time, s"), "--time 'time, s'"),
        (Option("time", ["date", "clock"]), "--time date --time clock"),
        (Option("missing", [-1.5, 32767]), "--missing -1.5,32767"),
        (Option("missing", []), "--missing none"),
        (Option("header", True), "--header"),
        (Option("header", False), "--no-header"),
        (Option("columns", ["x", "y"]), "--columns x,y"),
        (Option("columns", ["force, N", "y"]), """--columns '"force, N",y'"""),
        (Option("fields", ("gasf", "rp")), "--fields gasf,rp"),
        (Option("threshold", None), "--threshold none"),
        (Option("sample_range", (-0.5, 1)), "--sample-range -0.5 1"),
        (Option("pretrained", False), "--no-pretrained"),
        (Option("pretrained", "PATH"), "--weights PATH"),
    ],
    ids=str,
)
def test_an_option_in_a_message_is_written_as_the_flag_that_sets_it(option, flags):
    assert render(Message(option)) == flags
    assert options_from(flags) == {option.name: option.value}


def test_plain_text_is_never_respelled():
    assert render(ValueError("the file window=3.csv is empty")) == "the file window=3.csv is empty"


def test_warnings_become_notes_with_flags():
    def describe():
        warnings.warn(Message("try ", Option("learning_rate", 0.1)), stacklevel=1)
        return {"cpu": "ready"}

    with mock.patch("fusiongaf.imaging.backends.describe", describe):
        assert run("info").stderr == "note: try --learning-rate 0.1\n"


@pytest.mark.parametrize("flags", ["--label a --no-label", "--no-pretrained --weights w.pth"])
def test_flags_that_contradict_each_other_are_refused(flags):
    assert "contradict" in error_of("train", "absent.csv", "--out", "run", *flags.split())


def test_weights_may_stand_beside_pretrained():
    assert options_from("--pretrained --weights w.pth") == {"pretrained": "w.pth"}
