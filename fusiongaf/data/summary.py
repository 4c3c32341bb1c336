"""What was understood of a source, in words."""

import numpy as np

from fusiongaf.data.dataset import Split
from fusiongaf.data.errors import listed
from fusiongaf.data.gaps import gaps_of
from fusiongaf.data.validation import series_lengths


def summarize(split: Split) -> dict[str, str]:
    """A Split's series, channels, lengths, classes, gaps, interval and groups, as text."""
    lengths, gaps = _measure(split)
    facts = {
        "series": str(len(split)),
        "channels": f"{len(split.channels)}: {', '.join(split.channels)}",
        "length": str(lengths.max()),
    }
    if split.windows:
        facts["series"] += f" windows, one every {split.windows.step} rows"
    if lengths.min() < lengths.max():
        facts["length"] = f"{lengths.min()} to {lengths.max()}"
    if split.y is not None and _has_targets(split):
        facts["target"] = f"{split.y.min():.6g} to {split.y.max():.6g}"
    else:
        facts["classes"] = "none" if split.y is None else _counts(split.y, 100)
    facts["gaps"] = "none"
    if gaps.any():
        facts["gaps"] = f"{gaps.sum()} missing in {np.count_nonzero(gaps)} series"
    if split.interval:
        facts["interval"] = f"{split.interval:.4g}"
    if split.groups is not None:
        facts["groups"] = _counts(split.groups, 30)
    return facts


def describe_roles(split: Split) -> dict[str, str]:
    """Where a Split's channels, label (or target), groups and time come from, as text."""
    roles = split.roles
    label = "target" if _has_targets(split) else "label"
    times = roles.get("time") or []
    return {
        "channels": listed(split.channels, 40),
        label: _source(split.y, roles.get(f"{label}s_from", roles.get(label))),
        "groups": _source(split.groups, roles.get("groups_from", roles.get("group"))),
        "time": " and ".join(map(_column_name, times)) or "none",
    }


def _has_targets(split: Split) -> bool:
    return "target" in split.roles or "targets_from" in split.roles


def _source(values: np.ndarray | None, column: str | int | None) -> str:
    if values is None:
        return "none"
    return "the source's own" if column is None or column is False else _column_name(column)


def _column_name(column: str | int) -> str:
    return column if isinstance(column, str) else f"column_{column}"


def _measure(split: Split) -> tuple[np.ndarray, np.ndarray]:
    """Each series' length, and its count of missing values."""
    lengths = []
    gaps = []
    for chunk in split.chunks():
        lengths.append(series_lengths(chunk))
        gaps.append(gaps_of(chunk.X, lengths[-1]).sum(axis=(1, 2)))
    return np.concatenate(lengths), np.concatenate(gaps)


def _counts(labels: np.ndarray, most: int) -> str:
    values, counts = np.unique(labels, return_counts=True)
    shown = [f"{value} ({count})" for value, count in zip(values[:most], counts, strict=False)]
    if len(values) > most:
        shown.append("...")
    return f"{len(values)}: {', '.join(shown)}"
