"""The names of a wide table's columns, to channels and their time steps."""

import re
from collections.abc import Sequence

_LAST_NUMBER = re.compile(r"(.*?)(\d+)(\D*)")
_LAST_FRACTION = re.compile(r"(.*?)(\d+(?:\.\d+)?)(\D*)")
_STEP_FIRST = re.compile(r"((?:t|time|step)_?)(\d+)(\D.*\d.*)", re.IGNORECASE)

Families = dict[str, list[tuple[float, int]]]
"""For each stem, such as `x_` of `x_0, x_1, ...`, its members' numbers and positions."""


def arrange_steps(names: Sequence[str], *, one_channel: bool) -> tuple[list[str], list[int] | None]:
    """The channels' names, if there are several, and the order of the columns, if it is known.

    The order has each channel's steps together, the earliest first. With `one_channel`, which a
    model asks for, columns such as `x_0, y_0, x_10` stay one series in the table's order.
    """
    for pattern in (_STEP_FIRST, _LAST_NUMBER, _LAST_FRACTION):
        families = _find_families(names, pattern)
        if families is None:
            continue
        if len(families) > 1 and _splits_numbers(families):
            continue
        backward = any(re.search(r"-$|lag", stem, re.IGNORECASE) for stem in families)  # t-1, lag1
        if not backward:
            families = {stem: sorted(members) for stem, members in families.items()}
        order = [position for members in families.values() for _, position in members]
        if len(families) > 1 and (_counts(families) or not one_channel):
            return [_channel_name(stem, pattern) for stem in families], order
        return [], order if len(families) == 1 and _counts(families) else None
    return [], None


def are_numbered(names: Sequence[str]) -> bool:
    """Whether some names differ only in their last number."""
    stems = [match[1] + match[3] for match in map(_LAST_NUMBER.fullmatch, names) if match]
    return len(set(stems)) < len(stems)


def _find_families(names: Sequence[str], pattern: re.Pattern[str]) -> Families | None:
    """The families, if every name is in one and all have the same two or more numbers."""
    families: Families = {}
    for position, name in enumerate(names):
        match = pattern.fullmatch(name)
        if not match:
            return None
        families.setdefault(match[1] + match[3], []).append((float(match[2]), position))
    steps = {tuple(sorted(number for number, _ in members)) for members in families.values()}
    if len(steps) != 1:
        return None
    numbers = steps.pop()
    return families if len(set(numbers)) == len(numbers) > 1 else None


def _splits_numbers(families: Families) -> bool:
    """Whether the stems end inside a date or a fraction: `2024-01-` or `400.`, but not `ch1.`."""
    if _counts(families) and all(stem[:1].isalpha() for stem in families):
        return False
    return any(re.fullmatch(r"\D*\d[\d./:-]*[./:-]", stem) for stem in families)


def _counts(families: Families) -> bool:
    """Whether the steps are numbered one by one, from 0 or 1."""
    numbers = sorted(number for number, _ in next(iter(families.values())))
    return numbers[0] <= 1 and numbers == [numbers[0] + step for step in range(len(numbers))]


def _channel_name(stem: str, pattern: re.Pattern[str]) -> str:
    if pattern is _STEP_FIRST:
        stem = re.sub(r"(?i)^(time|step|t)", "", stem)
    return stem.strip("_-.[]() ")
