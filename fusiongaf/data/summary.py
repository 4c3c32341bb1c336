"""What was understood of a source, in words."""

import numpy as np

from fusiongaf.data.dataset import Split
from fusiongaf.data.gaps import gaps_of
from fusiongaf.data.validation import series_lengths


def summarize(split: Split) -> dict[str, str]:
    """A Split's series, channels, lengths, classes, gaps, interval and groups, as a dict of text."""
    lengths, gaps = [], []
    for chunk in split.chunks():
        lengths.append(series_lengths(chunk))
        gaps.append(gaps_of(chunk.X, lengths[-1]).sum(axis=(1, 2)))
    shortest, longest, missing = min(map(np.min, lengths)), max(map(np.max, lengths)), np.concatenate(gaps)
    facts = {
        "series": f"{len(split)}" + (f" windows, one every {split.windows.step} rows" if split.windows else ""),
        "channels": f"{len(split.channels)}: {', '.join(split.channels)}",
        "length": f"{longest}" if shortest == longest else f"{shortest} to {longest}",
        "classes": "none" if split.y is None else _counts(split.y, 100),
        "gaps": f"{missing.sum()} missing in {np.count_nonzero(missing)} series" if missing.any() else "none",
    }
    if split.interval:
        facts["interval"] = f"{split.interval:.4g}"
    return facts if split.groups is None else facts | {"groups": _counts(split.groups, 30)}


def _counts(labels: np.ndarray, most: int) -> str:
    values, counts = np.unique(labels, return_counts=True)
    listed = ", ".join(f"{value} ({count})" for value, count in zip(values[:most], counts[:most], strict=True))
    return f"{len(values)}: {listed}{', ...' if len(values) > most else ''}"
