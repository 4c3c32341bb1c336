"""Turns tables of options into a command's flags."""

import csv
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, get_origin

import typer

Command = Callable[..., None]


@dataclass(frozen=True)
class Flag:
    """One flag, which sets one option of the library.

    Attributes:
        option: The option's Python name.
        type: The type of the flag's value, as an annotation.
        help: Whole sentences.
        parse: Turns the flag's value into the option's.
        metavar: What stands for the value in `--help`. By default, its type.
        spelling: The flag as it is typed. By default it follows from `option`.
    """

    option: str
    type: Any
    help: str
    parse: Callable[[Any], Any] = lambda value: value
    metavar: str | None = None
    spelling: str | None = None

    @property
    def name(self) -> str:
        return self.spelling or flag_name(self.option)

    @property
    def parameter_name(self) -> str:
        return self.name.removeprefix("--").replace("-", "_")

    def as_parameter(self, section: str) -> inspect.Parameter:
        """The parameter that declares this flag to Typer. It is None if the flag is not given."""
        declaration = self.name
        if self.type is bool and self.spelling is None:
            declaration += "/" + flag_name(f"no_{self.option}")
        metavar = "<low> <high>" if get_origin(self.type) is tuple else self.metavar
        option = typer.Option(
            declaration,
            help=self.help,
            metavar=metavar,
            show_default=False,
            rich_help_panel=section,
        )
        return inspect.Parameter(
            self.parameter_name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[self.type | None, option],
        )


def flag_name(option: str) -> str:
    return "--" + option.replace("_", "-")


def split_commas(text: str) -> list[str]:
    """The items of "a, b". As in CSV, an item that holds a comma goes in double quotes."""
    items = next(csv.reader([text], skipinitialspace=True), [])
    return [item.strip() for item in items]


def with_flags(name: str, sections: Mapping[str, Sequence[Flag]]) -> Callable[[Command], Command]:
    """Replace a command's parameter `name` with flags, which `--help` lists under their sections.

    The command gets a dict there, of the options that the user gave and no others.
    """
    flags = [flag for table in sections.values() for flag in table]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            values = [arguments.pop(flag.parameter_name) for flag in flags]
            command(**arguments, **{name: _given_options(flags, values)})

        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for parameter in inspect.signature(command).parameters.values()
            if parameter.name != name
        ]
        for section, table in sections.items():
            parameters += [flag.as_parameter(section) for flag in table]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _given_options(flags: Sequence[Flag], values: Sequence[Any]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    set_by: dict[str, str] = {}
    for flag, value in zip(flags, values, strict=True):
        if value is None:
            continue
        name = flag_name(f"no_{flag.option}") if value is False else flag.name
        # A flag may say more than a plain True does, as --weights does beside --pretrained.
        if options.get(flag.option, True) is not True:
            raise typer.BadParameter(f"{set_by[flag.option]} and {name} contradict each other.")
        options[flag.option] = flag.parse(value)
        set_by[flag.option] = name
    return options
