"""What the commands print. Here, and nowhere else, a message's options are written as flags."""

import csv
import io
import shlex
from collections.abc import Sequence
from numbers import Real
from typing import Any

import typer

from fusiongaf.cli.flags import flag_name
from fusiongaf.options.messages import Option, as_message

# Options whose flags have other names.
_RENAMED = {"random_state": "seed", "n_jobs": "jobs"}


def render(message: str | BaseException) -> str:
    """The text of a note, a warning or an error, with its options as a user would type them."""
    return as_message(message).render(format_option)


def format_option(option: Option) -> str:
    """`window=128` as `--window 128`, `label=False` as `--no-label`, and so on."""
    name = _RENAMED.get(option.name, option.name)
    if option.bare or not option.has_value or option.value is True:
        return flag_name(name)
    if option.value is False:
        return flag_name(f"no_{name}")
    if name == "time" and isinstance(option.value, list | tuple):
        return " ".join(format_option(Option(name, column)) for column in option.value)
    if name == "pretrained":
        name = "weights"
    elif name == "network":
        name = "model"
    return f"{flag_name(name)} {format_value(option.value)}"


def format_value(value: Any) -> str:
    """A flag's value, quoted for a shell where it must be."""
    if _is_range(value):
        return f"{value[0]} {value[1]}"
    if isinstance(value, list | tuple):
        return shlex.quote(_join_commas(value)) if value else "none"
    return "none" if value is None else shlex.quote(str(value))


def _is_range(value: Any) -> bool:
    is_pair = isinstance(value, tuple) and len(value) == 2
    return is_pair and all(isinstance(end, Real) for end in value)


def _join_commas(items: Sequence[Any]) -> str:
    """The inverse of `flags.split_commas`."""
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(items)
    return text.getvalue()


def note(message: str | BaseException) -> None:
    """Print a note or a warning on standard error."""
    typer.echo(f"note: {render(message)}", err=True)


def print_facts(facts: Sequence[tuple[str, str]], indent: str = "") -> None:
    """Print names and their values in two columns."""
    width = max(len(name) for name, _ in facts)
    for name, text in facts:
        typer.echo(f"{indent}{name:<{width}}  {render(text)}")
