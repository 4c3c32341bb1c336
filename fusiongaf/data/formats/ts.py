"""The .ts format of the UEA archive, sktime and aeon."""

import re
from datetime import datetime

from fusiongaf.data import text
from fusiongaf.data.dataset import Split
from fusiongaf.data.formats.cases import read_cases
from fusiongaf.data.options import File, Options, fault

_READING = r"\(([^()]*),([^(),]*)\)"
_STAMPED_CHANNEL = re.compile(rf"\s*(?:{_READING}\s*,?\s*)*")


def read_ts(file: File, options: Options) -> Split:
    options.allow(file, "encoding")
    lines = text.statements(file, options.encoding, "#%")
    header: dict[str, list[str]] = {}
    for number, line in lines:
        tag, *arguments = line.split()
        if tag.lower() == "@data":
            break
        if not tag.startswith("@"):
            raise fault(file, number, f"expected a tag such as @classLabel or @data, found {line[:40]!r}.")
        header[tag[1:].lower()] = arguments
    else:
        raise fault(file, None, "there is no @data line: the file is empty, cut short, or not in the .ts format.")

    def flag(tag: str) -> bool:
        return [argument.lower() for argument in header.get(tag, [])[:1]] == ["true"]

    def size(tag: str) -> int | None:
        return int(arguments[0]) if (arguments := header.get(tag)) and arguments[0].isdecimal() else None

    labelled, stamped = flag("classlabel") or flag("targetlabel"), flag("timestamps")

    def parse(line: str) -> tuple[list[str], str | None]:
        channels = re.split(r":(?![^()]*\))", line) if stamped else line.split(":")
        if labelled and len(channels) == 1:
            raise ValueError("expected ':' and a label at the end of the series.")
        label = channels.pop().strip() if labelled else None
        return _align(channels) if stamped else channels, label

    return read_cases(
        file,
        lines,
        parse,
        classes=header.get("classlabel", [])[1:],
        channels=1 if flag("univariate") else size("dimensions"),
        length=size("serieslength") if flag("equallength") and not stamped else None,
    )


def _align(channels: list[str]) -> list[str]:
    """Put channels of (time, value) pairs on their common times, in order, with a gap where one has no reading."""
    readings = []
    for channel in channels:
        if not _STAMPED_CHANNEL.fullmatch(channel):
            raise ValueError(f"expected pairs of (time,value), found {channel[:40]!r}.")
        pairs = re.findall(_READING, channel)
        readings.append({_moment(time.strip()): value for time, value in pairs})
        if len(readings[-1]) < len(pairs):
            raise ValueError("a channel has two readings at one time.")
    times = sorted(set().union(*readings))
    return [",".join(reading.get(time, "?") for time in times) for reading in readings]


def _moment(time: str) -> float:
    if re.fullmatch(r"-?\d+", time):
        return int(time)
    if re.fullmatch(r"-?\d*\.\d*", time):
        return float(time)
    moment = datetime.fromisoformat(time)
    return moment.timestamp() if moment.tzinfo else (moment - datetime(1970, 1, 1)).total_seconds()
