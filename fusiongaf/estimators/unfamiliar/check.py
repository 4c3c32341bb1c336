"""Check new series, and give each unfamiliar one its reason."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np

from fusiongaf.data import Split
from fusiongaf.estimators.unfamiliar.gaps import find_long_gaps
from fusiongaf.estimators.unfamiliar.rule import find_causes
from fusiongaf.estimators.unfamiliar.summary import ChannelSummary, SeriesStatistics
from fusiongaf.estimators.unfamiliar.wording import Finding, list_findings

_MOST_FINDINGS = 8

# Filters of warnings belong to the whole process, but this belongs to one thread.
_skipped = ContextVar("data_check_skipped", default=False)


class UnfamiliarDataWarning(UserWarning):
    """Some new series have a channel that is dead, stuck, or far outside the training range."""


@dataclass(frozen=True, eq=False)
class DataCheck:
    """Which new series are unlike the training series, and why.

    Attributes:
        unfamiliar: (N,), True for each such series.
        reasons: (N,), text that names the channels and the cause. It is "" for the other series.
        message: All the findings in one sentence, or "" if there are none.
    """

    unfamiliar: np.ndarray
    reasons: np.ndarray
    message: str = ""


@contextmanager
def skip_data_check() -> Iterator[None]:
    """Inside this block, models predict without checking the series, as suits a held-out fold."""
    token = _skipped.set(True)
    try:
        yield
    finally:
        _skipped.reset(token)


def is_check_skipped() -> bool:
    return _skipped.get()


@np.errstate(all="ignore")
def check_data(split: Split, summary: ChannelSummary | None) -> DataCheck:
    """Compare series, with their channels in the training order, with the training summary."""
    reasons = np.full(len(split), "", object)
    if summary is None or 0 in split.shape:
        return DataCheck(np.zeros(len(split), bool), reasons)
    statistics = SeriesStatistics.of(split)
    long_gaps = np.zeros(split.shape[:2], bool)
    if statistics.has_nan:
        long_gaps = find_long_gaps(split, summary.spacing)
    causes = find_causes(statistics, summary, long_gaps)
    unfamiliar = np.count_nonzero(causes, axis=1) > 0
    if not unfamiliar.any():
        return DataCheck(unfamiliar, reasons)

    findings = list_findings(causes, statistics, summary)
    # Many series share one pattern of causes, which is put into words once.
    patterns, pattern_of = np.unique(causes[unfamiliar], axis=0, return_inverse=True)
    texts = [_describe_series(pattern, findings, split.channels) for pattern in patterns]
    reasons[unfamiliar] = np.array(texts, object)[pattern_of.reshape(-1)]
    return DataCheck(unfamiliar, reasons, _describe_all(causes, findings, split.channels))


def _describe_series(causes: np.ndarray, findings: list[Finding], channels: list[str]) -> str:
    texts = []
    for finding in findings:
        names = [channels[at] for at in finding.channels if causes[at] == finding.cause]
        if names:
            texts.append(finding.describe(names))
    return _join(texts)


def _describe_all(causes: np.ndarray, findings: list[Finding], channels: list[str]) -> str:
    total = np.count_nonzero(causes.any(axis=1))
    counts = [
        np.count_nonzero((causes[:, finding.channels] == finding.cause).any(axis=1))
        for finding in findings
    ]
    texts = []
    for count, finding in sorted(zip(counts, findings, strict=True), key=lambda pair: -pair[0]):
        text = finding.describe([channels[at] for at in finding.channels])
        texts.append(f"{text} ({count} series)" if count < total else text)
    return f"{total} of {len(causes)} series are unlike the training data. {_join(texts)}."


def _join(texts: list[str]) -> str:
    if len(texts) > _MOST_FINDINGS:
        texts = [*texts[:_MOST_FINDINGS], f"and {len(texts) - _MOST_FINDINGS} more"]
    return "; ".join(texts)
