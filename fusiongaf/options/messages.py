"""The text of notes, warnings and errors, with its kind and the options that it names as data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Option:
    """An option that a message names, under its Python name.

    It reads `window=128` with a value, `window=` without one, and `window` if it is `bare`.
    """

    name: str
    value: Any = ...
    bare: bool = False

    @property
    def has_value(self) -> bool:
        return self.value is not ...

    def __str__(self) -> str:
        if self.bare:
            return self.name
        if self.has_value:
            return f"{self.name}={self.value!r}"
        return f"{self.name}="


class Message(str):
    """Text that names options. It reads as Python spells them, and the commands write flags.

    It serves as a note, and as the argument of any exception or warning:

        raise ValueError(Message("the table has no labels. Pass ", Option("label", False), "."))

    Attributes:
        parts: The pieces of text and the options, in order.
        kind: A fixed name for what happened, for code that must react to it, or None.
    """

    parts: tuple[str | Option, ...]
    kind: str | None

    def __new__(cls, *parts: str | Option, kind: str | None = None) -> Self:
        message = super().__new__(cls, "".join(str(part) for part in parts))
        message.parts = parts
        message.kind = kind
        return message

    @property
    def options(self) -> list[Option]:
        """The options that it names, those of a message inside it too."""
        options = []
        for part in self.parts:
            if isinstance(part, Option):
                options.append(part)
            elif isinstance(part, Message):
                options.extend(part.options)
        return options

    def render(self, spell: Callable[[Option], str]) -> str:
        """The text, with each option as `spell` writes it."""
        pieces = []
        for part in self.parts:
            if isinstance(part, Option):
                pieces.append(spell(part))
            elif isinstance(part, Message):
                pieces.append(part.render(spell))
            else:
                pieces.append(part)
        return "".join(pieces)


def as_message(source: str | BaseException) -> Message:
    """The message of a note, an exception or a warning. Plain text gives one with no options."""
    if isinstance(source, Message):
        return source
    if isinstance(source, BaseException) and source.args and isinstance(source.args[0], Message):
        return source.args[0]
    return Message(str(source))
