"""What a column's name says about its role."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_LABEL = _set("label labels class classes target category activity gesture occupancy diagnosis")
_LABEL_EXTRA = _set("id name code type true val value room count")
_TIME = _set("time timestamp datetime date t epoch elapsed seconds millis milliseconds zeit datum")
_TIME_EXTRA = _set("stamp s sec secs ms us µs ns min h utc gmt local unix iso step")
TIME_PARTS = ("year", "month", "day", "hour", "minute", "second")
_GROUP = _set("subject user participant patient person device machine session trial run recording group series")
_COUNTER = _set("index idx row sample frame step timestep cycle no nr number num name file filename unnamed")
_LAST_NUMBER = re.compile(r"(.*?)(\d+)(\D*)")

Role = Literal["label", "time", "id"]


def words(name: str) -> list[str]:
    """The words of `subjectID`, `Subject id` or `subject_id`, in lower case and without numbers."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def role_of(name: str) -> Role | None:
    found = set(words(name))
    if name == "T" or not found:  # T is a temperature.
        return None
    if found & _LABEL and found <= _LABEL | _LABEL_EXTRA:
        return "label"
    if found & {"id", "uuid", "unnamed"}:
        return "id"
    if re.search(r"\d", name):  # time_0 and sample_0 are steps of a series.
        return None
    if "timestamp" in found or name.lower() in TIME_PARTS or (found & _TIME and found <= _TIME | _TIME_EXTRA):
        return "time"
    return "id" if found <= _GROUP | _COUNTER else None


def hints_at(role: Literal["label", "time"], name: str) -> bool:
    """Whether the name could be of that role, if its values agree: `fault_class`, `sample_time`."""
    more = {"y", "state", "status", "fault", "outcome", "condition"} if role == "label" else {"ts", "uptime"}
    return bool(set(words(name)) & (more | (_LABEL if role == "label" else _TIME - {"t"})))


def is_counter(name: str) -> bool:
    """Whether an ID column numbers rows, as `sample` does, and so cannot be a group of them."""
    return set(words(name)) <= _COUNTER - {"name", "file", "filename"}


def numbered(names: Sequence[str]) -> dict[str, list[tuple[int, int]]]:
    """Families such as t0, t1, ... or x_1, x_2, ...: for each stem, its members' numbers and positions."""
    families: dict[str, list[tuple[int, int]]] = {}
    for position, name in enumerate(names):
        if match := _LAST_NUMBER.fullmatch(name):
            families.setdefault(match[1] + match[3], []).append((int(match[2]), position))
    return {stem: members for stem, members in families.items() if len(members) > 1}


def odd_ones(names: Sequence[str]) -> list[int]:
    """Where most names differ only in their digits, the positions of those that are like no other."""
    shapes = re.sub(r"[-+]?\d[\d.,]*", "0", "\0".join(names)).split("\0")
    counts = Counter(shapes)
    odd = [position for position, shape in enumerate(shapes) if counts[shape] == 1]
    return odd if 2 * len(odd) < len(names) else []
