"""Keeps users' text as text: in file names, where it could be a path, and in CSV, where it could be a formula."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_LONGEST = 80  # bytes


def file_names(values: Iterable[Any]) -> dict[Any, str]:
    """A distinct name for each value that is safe on every file system, and is the value itself where it can be."""
    names = {value: _escaped(str(value)) for value in values}
    alike = Counter(name.casefold() for name in names.values())
    for value, name in names.items():
        if alike[name.casefold()] > 1 or len(name.encode()) > _LONGEST:
            digest = hashlib.sha256(repr(value).encode()).hexdigest()[:8]
            names[value] = f"{name.encode()[:_LONGEST].decode(errors='ignore')}~{digest}"
    return names


def _escaped(text: str) -> str:
    """Percent-encodes what could make a path, a hidden file, a Windows device, or the name of a CSV beside it."""
    unsafe = r"[^\w .+-]|^[. ]|[. ]$|\.(?=(?i:csv)$)" + ("|^." if _DEVICES.fullmatch(text) else "")
    return re.sub(unsafe, lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), text) or "%"


def csv_cell(value: Any) -> Any:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    runs = (
        isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER.fullmatch(value)
    )
    return f"'{value}" if runs else value
