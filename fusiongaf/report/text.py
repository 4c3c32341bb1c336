"""Keeps users' text as text in file names, in CSV files and in figures.

Without care, a label could be read as a path, as a spreadsheet's formula, or as TeX.
"""

import hashlib
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

_MAX_NAME_BYTES = 80
_MAX_LABEL_CHARACTERS = 36

_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_UNSAFE_IN_NAME = re.compile(
    r"""
    [^\w .+-]        # could make a path, or is refused by some file system
    | ^[. ] | [. ]$  # makes a hidden file, or is dropped by Windows
    | \.(?=csv$)     # could be the name of the index beside it
    """,
    re.VERBOSE | re.IGNORECASE,
)

# Polars reads these two patterns as well, so they keep to the syntax that both understand.
FORMULA_PATTERN = r"^[=+\-@\t\r]"
# A signed number with either decimal mark, an infinity, or a lone sign: none of them can run.
NUMBER_PATTERN = r"(?i)^[+-]([0-9.,]*(e[+-]?[0-9]+)?|inf|infinity|nan)$"


def file_names(values: Iterable[Any]) -> dict[Any, str]:
    """A distinct name for each value that is safe on every file system.

    The name is the value itself where that is possible.
    """
    names = {value: _escape_name(str(value)) for value in values}
    # Some file systems ignore letter case.
    uses = Counter(name.casefold() for name in names.values())
    for value, name in names.items():
        if uses[name.casefold()] > 1 or len(name.encode()) > _MAX_NAME_BYTES:
            start = name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
            digest = hashlib.sha256(repr(value).encode()).hexdigest()[:8]
            names[value] = f"{start}~{digest}"
    return names


def _escape_name(text: str) -> str:
    if not text:
        return "%"
    name = _UNSAFE_IN_NAME.sub(lambda match: _percent_encode(match[0]), text)
    if _WINDOWS_DEVICE.fullmatch(text):
        return _percent_encode(name[0]) + name[1:]
    return name


def _percent_encode(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in text.encode())


def csv_cell(value: Any) -> Any:
    """The value, with an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(value, str) or not re.match(FORMULA_PATTERN, value):
        return value
    return value if re.fullmatch(NUMBER_PATTERN, value) else f"'{value}"


def figure_labels(values: Iterable[Any]) -> list[str]:
    """A distinct, short line of text for each value. Draw it with `parse_math=False`.

    A long label loses its middle. Labels that then look the same get their position.
    """
    labels = [_shorten(" ".join(str(value).split())) for value in values]
    uses = Counter(labels)
    return [
        label if uses[label] == 1 else f"{label} ({position})"
        for position, label in enumerate(labels, start=1)
    ]


def row_labels(values: Iterable[Any]) -> list[str]:
    """As `figure_labels`, in lines that are short enough to stand beside one row of panels."""
    return [textwrap.fill(label, _MAX_LABEL_CHARACTERS // 2) for label in figure_labels(values)]


def channel_labels(names: Sequence[str] | None, n_channels: int) -> list[str]:
    """The label of each channel's axis: its name if it has one, and otherwise its position."""
    if names is None:
        return ["Value"] if n_channels == 1 else [f"Channel {index}" for index in range(n_channels)]
    if len(names) != n_channels:
        raise ValueError(f"{n_channels} channels came with {len(names)} channel names.")
    return row_labels(names)


def _shorten(text: str) -> str:
    if len(text) <= _MAX_LABEL_CHARACTERS:
        return text
    half = (_MAX_LABEL_CHARACTERS - 1) // 2
    return f"{text[:half]}…{text[-half:]}"
