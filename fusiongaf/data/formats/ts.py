"""The .ts format of the UEA archive, sktime and aeon."""

import re
from collections.abc import Iterator
from datetime import datetime

from fusiongaf.data import text
from fusiongaf.data.dataset import Split
from fusiongaf.data.errors import fault
from fusiongaf.data.formats.series_lines import read_series_lines
from fusiongaf.data.options import File, Options

_READING = r"\(([^()]*),([^(),]*)\)"
_STAMPED_CHANNEL = re.compile(rf"\s*(?:{_READING}\s*,?\s*)*")


def read_ts(file: File, options: Options) -> Split:
    options.allow(file, "encoding")
    lines = text.statements(file, options.encoding, "#%")
    header = _read_header(file, lines)

    def flag(tag: str) -> bool:
        return header.get(tag, [""])[0].lower() == "true"

    def size(tag: str) -> int | None:
        argument = header.get(tag, [""])[0]
        return int(argument) if argument.isdecimal() else None

    labelled = flag("classlabel") or flag("targetlabel")
    stamped = flag("timestamps")

    def parse(line: str) -> tuple[list[str], str | None]:
        # A time stamp has colons too, but inside brackets.
        channels = re.split(r":(?![^()]*\))", line) if stamped else line.split(":")
        if labelled and len(channels) == 1:
            raise ValueError("expected ':' and a label at the end of the series.")
        label = channels.pop().strip() if labelled else None
        return _align(channels) if stamped else channels, label

    return read_series_lines(
        file,
        lines,
        parse,
        classes=header.get("classlabel", [])[1:],
        channels=1 if flag("univariate") else size("dimensions"),
        length=size("serieslength") if flag("equallength") and not stamped else None,
    )


def _read_header(file: File, lines: Iterator[tuple[int, str]]) -> dict[str, list[str]]:
    """Read up to @data, and return each tag's arguments."""
    header: dict[str, list[str]] = {}
    for number, line in lines:
        tag, *arguments = line.split()
        if tag.lower() == "@data":
            return header
        if not tag.startswith("@"):
            problem = f"expected a tag such as @classLabel or @data, found {line[:40]!r}."
            raise fault(file, number, problem)
        header[tag[1:].lower()] = arguments or [""]
    problem = "there is no @data line: the file is empty, cut short, or not in the .ts format."
    raise fault(file, None, problem)


def _align(channels: list[str]) -> list[str]:
    """Put channels of (time, value) pairs on their common times, with gaps where needed."""
    readings = []
    for channel in channels:
        if not _STAMPED_CHANNEL.fullmatch(channel):
            raise ValueError(f"expected pairs of (time,value), found {channel[:40]!r}.")
        pairs = re.findall(_READING, channel)
        readings.append({_to_seconds(time.strip()): value for time, value in pairs})
        if len(readings[-1]) < len(pairs):
            raise ValueError("a channel has two readings at one time.")
    times = sorted(set().union(*readings))
    return [",".join(reading.get(time, "?") for time in times) for reading in readings]


def _to_seconds(time: str) -> float:
    if re.fullmatch(r"-?\d+", time):
        return int(time)
    if re.fullmatch(r"-?\d*\.\d*", time):
        return float(time)
    moment = datetime.fromisoformat(time)
    if moment.tzinfo:
        return moment.timestamp()
    return (moment - datetime(1970, 1, 1)).total_seconds()
