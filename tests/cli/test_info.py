import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from fusiongaf.cli.info import info

app = typer.Typer()
app.command()(info)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def log(tmp_path):
    rows = [f"{row};{row // 6};{row},5;{'' if row == 1 else f'0,{row}'};{row // 8}" for row in range(12)]
    (tmp_path / "log.csv").write_text("\n".join(["time;who;u;v;door", *rows]))
    return tmp_path / "log.csv"


def test_it_shows_what_was_understood(log):
    assert run(log, "--window", 3, "--label", "door", "--group", "who").output.splitlines() == [
        "log",
        "  series    4 windows, one every 3 rows",
        "  channels  2: u, v",
        "  length    3",
        "  classes   2: 0 (3), 1 (1)",
        "  gaps      1 missing in 1 series",
        "  interval  1",
        "  groups    2: 0 (2), 1 (2)",
        "  note      labels from door",
        "  note      groups from who",
        "  note      columns left out (time): time",
        "  note      2 stretches, parted by changes of group or gaps in time",
        "  note      a change of label falls in 1 of the windows, which take their commonest",
    ]


def test_options_reach_the_reader(log):
    output = run(log, "--window", 4, "--step", 2, "--no-label", "--columns", "v, u", "--header", "--no-time").output
    assert all(fact in output for fact in ("5 windows, one every 2", "2: v, u", "classes   none", "not in --columns"))


def test_messages_name_flags(log):
    assert "Pass --label 'who' or --label 'door', or --no-label" in str(run(log, "--window", 3).exception)
    assert "Pass --window to cut" in str(run(log).exception)


@pytest.mark.parametrize("arguments", [["--window", 3], ["generated-motions", "--label", "a", "--no-label"]])
def test_options_that_make_no_sense(arguments):
    assert run(*arguments).exit_code == 2


def test_without_data_it_shows_the_back_ends():
    from fusiongaf.imaging.backends import describe

    assert [line.split() for line in run().output.splitlines()] == [f"{k} {v}".split() for k, v in describe().items()]


@pytest.mark.parametrize(("argument", "unwanted"), [("--help", "torch polars numpy"), ("{log}", "torch pooch pandas")])
def test_it_loads_no_more_than_it_needs(log, argument, unwanted):
    arguments = [argument.format(log=log), "--window", "3", "--no-label"]
    script = (
        "import sys, typer; from fusiongaf.cli.info import info; app = typer.Typer(); app.command()(info); "
        f"app({arguments!r}, standalone_mode=False); sys.exit(' '.join(sys.modules.keys() & {unwanted.split()}) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
