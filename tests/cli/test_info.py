import subprocess
import sys

import pytest

from fusiongaf import load
from fusiongaf.imaging.backends import describe
from tests.cli.helpers import error_of, run


@pytest.fixture
def log(tmp_path):
    """Twelve rows with decimal commas, of two subjects. One reading is missing."""
    lines = ["time;who;u;v;door"]
    for row in range(12):
        v = "" if row == 1 else f"0,{row * 7 % 10}"
        lines.append(f"{row};{row // 6};{row * 5 % 7},5;{v};{row // 8}")
    path = tmp_path / "log.csv"
    path.write_text("\n".join(lines))
    return path


def test_it_shows_what_was_understood(log):
    lines = run("info", log, "--window", 3, "--label", "door", "--group", "who").stdout.splitlines()
    assert lines[:8] == [
        "log",
        "  series    4 windows, one every 3 rows",
        "  channels  2: u, v",
        "  length    3",
        "  classes   2: 0 (3), 1 (1)",
        "  gaps      1 missing in 1 series",
        "  interval  1",
        "  groups    2: 0 (2), 1 (2)",
    ]
    notes = load(log, window=3, label="door", group="who").train.notes
    assert sum(line.startswith("  note  ") for line in lines) == len(notes) > 0


def test_options_reach_the_reader(log):
    flags = ("--window", 4, "--step", 2, "--no-label", "--columns", "v, u", "--header", "--no-time")
    output = run("info", log, *flags, "--no-group").stdout
    assert "5 windows, one every 2" in output
    assert "2: v, u" in output
    assert "classes   none" in output
    assert "not in --columns" in output


def test_errors_name_flags(log):
    error = error_of("info", log, "--window", 3)
    assert "--label door" in error
    assert "--no-label" in error
    assert "--window" in error_of("info", log)


def test_a_reading_flag_needs_data():
    assert "--window needs DATA" in error_of("info", "--window", 3)


def test_without_data_it_shows_the_back_ends():
    lines = [line.split(maxsplit=1) for line in run("info").stdout.splitlines()]
    assert dict(lines) == describe()


def test_reading_a_table_loads_no_more_than_it_needs(log):
    arguments = ["info", str(log), "--window", "3", "--label", "door", "--group", "who"]
    script = (
        f"import sys; from fusiongaf.cli import app; app({arguments}, standalone_mode=False)\n"
        "sys.exit(' '.join(sys.modules.keys() & {'torch', 'pooch', 'pandas'}) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
