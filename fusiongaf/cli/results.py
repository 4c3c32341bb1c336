"""How the commands print scores."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

Scores = Mapping[str, Any]

_MAX_NAMED_GROUPS = 30


def print_results(metrics: Scores, folder: Path, offers_folds: bool = False) -> None:
    """Print how a run of `train` or `search` ended."""
    if "block_weights" in metrics:
        weights = [f"{block} {weight:.2f}" for block, weight in metrics["block_weights"].items()]
        typer.echo(f"The blocks' weights are {', '.join(weights)}.")
    if "cv" in metrics:
        _print_scores(metrics["cv"])
    if "accuracy" in metrics:
        _print_scores(metrics)
    elif "cv" not in metrics:
        typer.echo("No labelled series were tested, so there is no score.")
    if offers_folds and len(metrics.get("held_out_groups", [])) == 1:
        typer.echo("To hold out the groups in turn, pass --cv 5.")
    typer.echo(f"Saved the model and its results in {folder}.")


def print_comparison(results: Mapping[str, Scores]) -> None:
    """A table with a line for each model."""
    rows = [["model", "accuracy", "95% interval", "spread", "macro-F1", "seconds"]]
    for name, scores in results.items():
        rows.append(
            [
                name,
                f"{scores['accuracy']:.4f}",
                _interval(scores),
                f"{scores['spread']:.4f}",
                f"{scores['macro_f1']:.4f}",
                f"{scores['seconds']:.1f}",
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        aligned = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)]
        typer.echo("  ".join([name.ljust(widths[0]), *aligned]))

    first = next(iter(results.values()))
    typer.echo(f"Tested on {first['tested_on']}. {_majority(first)}")
    typer.echo("The spread is the standard deviation of the folds' accuracies.")
    _print_groups(first)


def _print_scores(scores: Scores) -> None:
    for number, fold in enumerate(scores.get("folds", []), start=1):
        line = f"Fold {number} has accuracy {_accuracy_and_f1(fold)} on {fold['series']} series"
        if "held_out_groups" in fold:
            line += f" of {_groups(fold)}"
        typer.echo(f"{line}.")
    typer.echo(f"Accuracy {_accuracy_and_f1(scores)} on {scores['tested_on']}.")
    typer.echo(f"The accuracy's 95% interval is {_interval(scores)}. {_majority(scores)}")
    _print_groups(scores)
    for name, own in scores.get("members", {}).items():
        typer.echo(
            f"The {name} alone has accuracy {_accuracy_and_f1(own)}. "
            f"Its 95% interval is {_interval(own)}."
        )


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


def _accuracy_and_f1(scores: Scores) -> str:
    return f"{scores['accuracy']:.4f} and macro-F1 {scores['macro_f1']:.4f}"


def _interval(scores: Scores) -> str:
    low, high = scores["accuracy_interval"]
    return f"{low:.3f} to {high:.3f}"


def _majority(scores: Scores) -> str:
    return (
        f"Always answering the majority class, {scores['majority_class']}, "
        f"scores {scores['majority_accuracy']:.4f}."
    )
