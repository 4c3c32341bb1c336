"""How the commands print scores."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

from fusiongaf.cli.scores import WORDINGS, Scores, Wording
from fusiongaf.estimators.registry import TaskName

_MAX_NAMED_GROUPS = 30


def print_results(metrics: Mapping[str, Any], folder: Path, offers_folds: bool = False) -> None:
    """Print how a run of `train` or `search` ended."""
    wording = WORDINGS[metrics["task"]]
    if "block_weights" in metrics:
        weights = [f"{block} {weight:.2f}" for block, weight in metrics["block_weights"].items()]
        typer.echo(f"The blocks' weights are {', '.join(weights)}.")
    if "cv" in metrics:
        _print_scores(metrics["cv"], wording)
    if "series" in metrics:
        _print_scores(metrics, wording)
    elif "cv" not in metrics:
        typer.echo("No labelled series were tested, so there is no score.")
        if offers_folds:
            typer.echo("For a score from the training series, pass --cv 5.")
    if offers_folds and len(metrics.get("held_out_groups", [])) == 1:
        typer.echo("To hold out the groups in turn, pass --cv 5.")
    typer.echo(f"Saved the model and its results in {folder}.")


def print_comparison(results: Mapping[str, Scores], task: TaskName) -> None:
    """A table with a line for each model."""
    wording = WORDINGS[task]
    first = next(iter(results.values()))
    rows = [["model", *wording.cells(first), "seconds"]]
    for name, scores in results.items():
        rows.append([name, *wording.cells(scores).values(), f"{scores['seconds']:.1f}"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        aligned = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)]
        typer.echo("  ".join([name.ljust(widths[0]), *aligned]))

    typer.echo(f"Tested on {first['tested_on']}. {wording.baseline(first)}")
    typer.echo(f"The spread is the standard deviation of the {rows[0][1]} between the folds.")
    _print_groups(first)


def _print_scores(scores: Scores, wording: Wording) -> None:
    for number, fold in enumerate(scores.get("folds", []), start=1):
        line = f"Fold {number} has {wording.brief(fold)} on {fold['series']} series"
        if "held_out_groups" in fold:
            line += f" of {_groups(fold)}"
        typer.echo(f"{line}.")
    for line in wording.sentences(scores):
        typer.echo(line)
    _print_groups(scores)


def _print_groups(scores: Scores) -> None:
    if scores.get("groups_seen_in_training"):
        typer.echo("Tested groups were in training too, so a new group may score far lower.")
    elif len(scores.get("held_out_groups", [])) == 1:
        typer.echo(
            f"Only {_groups(scores)} was held out. The score and its interval hold for that group "
            "alone, and another may score far lower."
        )
    elif "held_out_groups" in scores and "folds" not in scores:
        typer.echo(f"The held-out series are those of {_groups(scores)}.")


def _groups(scores: Scores) -> str:
    from fusiongaf.data.errors import listed

    names = scores["held_out_groups"]
    noun = "group" if len(names) == 1 else "groups"
    return f"{noun} {listed(names, _MAX_NAMED_GROUPS)}"
