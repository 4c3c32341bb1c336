"""Errors that say where a source is wrong, and which option would help."""

from collections.abc import Sequence

from fusiongaf.options.messages import Message, Option


class UnusableOption(ValueError):
    """An option that does not apply to this source, or that names a column which it lacks."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option


def unusable(place: object, option: Option, *parts: str | Option) -> UnusableOption:
    """The error for an option that the source at `place` cannot use."""
    message = Message(f"{place}: ", option, *parts, kind="unusable-option")
    return UnusableOption(message, option.name)


def fault(
    place: object, line: int | None, *parts: str | Option, kind: str | None = None
) -> ValueError:
    """An error that begins with a file's name and, if there is one, the line."""
    where = f"{place}: " if line is None else f"{place}, line {line}: "
    if kind is None and len(parts) == 1 and isinstance(parts[0], Message):
        kind = parts[0].kind
    return ValueError(Message(where, *parts, kind=kind))


def either(options: Sequence[str | Option]) -> Message:
    """The options, with "or" between them."""
    parts: list[str | Option] = []
    for option in options:
        parts += [" or ", option]
    return Message(*parts[1:])


def listed(names: Sequence[object], most: int = 12) -> str:
    """The first names with commas between them, and a count of the rest."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest
