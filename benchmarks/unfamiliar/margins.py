"""Choose the rule's margins on training splits alone: python -m benchmarks.unfamiliar.margins

It prints the settings that find the most faults among those with few false alarms.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.unfamiliar.cases import Case, load_cases, with_fault
from fusiongaf.data import Split, make_folds
from fusiongaf.estimators.unfamiliar import ChannelSummary
from fusiongaf.estimators.unfamiliar.rule import Margins, find_causes
from fusiongaf.estimators.unfamiliar.summary import SeriesStatistics

# Half of the 0.5% that is allowed on new data. It must hold for each kind of data.
_MOST_FALSE_ALARMS = 0.0025
_FAULTS = ("Stuck at 0", "× 9.81", "÷ 9.81", "+ 10 σ")
_FAULTY_SERIES = 40
_GRID = {
    "large": (2, 3, 4),
    "small": (3, 4, 5),
    "shift_ranges": (1, 2, 3),
    "shift_stds": (1, 1.5, 2, 3, 4),
}


class Trial(NamedTuple):
    group: str
    summary: ChannelSummary
    ordinary: SeriesStatistics
    faulty: list[SeriesStatistics]


def _parts(case: Case) -> Iterator[tuple[str, Split, Split]]:
    """Folds by subject, by time or at random, and then small training sets."""
    split = case.train
    for train, test in make_folds(split, 3, stratify=False, random_state=0).pairs:
        yield case.group, split[train], split[test]
    if case.group in ("UCR", "UEA"):
        _, firsts = np.unique(np.asarray(split.y), return_index=True)
        yield "One a class", split[firsts], split[np.setdiff1d(np.arange(len(split)), firsts)]
    if case.group == "HAR":
        for subject in np.unique(np.asarray(split.groups))[:5]:
            is_own = split.groups == subject
            yield "One subject", split[is_own], split[~is_own][::5]
    if case.group == "Room Occupancy":
        cut = len(split) // 2
        yield "One day", split[:cut], split[cut + 5 :]


def make_trials() -> list[Trial]:
    trials = []
    random = np.random.default_rng(0)
    for case in load_cases():
        for group, train, held_out in _parts(case):
            sample = held_out[random.permutation(len(held_out))[:_FAULTY_SERIES]]
            channel = int(random.integers(train.shape[1]))
            faulty = [SeriesStatistics.of(with_fault(train, sample, f, channel)) for f in _FAULTS]
            ordinary = SeriesStatistics.of(held_out)
            trials.append(Trial(group, ChannelSummary.of(train), ordinary, faulty))
    return trials


def _share_flagged(series: SeriesStatistics, summary: ChannelSummary, margins: Margins) -> float:
    no_gaps = np.zeros(series.mean.shape, bool)
    return float(find_causes(series, summary, no_gaps, margins).any(axis=1).mean())


def false_alarms(trials: list[Trial], margins: Margins) -> dict[str, float]:
    """For each kind of data, the mean share over its trials."""
    shares: dict[str, list[float]] = {}
    for trial in trials:
        share = _share_flagged(trial.ordinary, trial.summary, margins)
        shares.setdefault(trial.group, []).append(share)
    return {group: float(np.mean(values)) for group, values in shares.items()}


def faults_found(trials: list[Trial], margins: Margins) -> float:
    shares = [
        _share_flagged(series, trial.summary, margins)
        for trial in trials
        for series in trial.faulty
    ]
    return float(np.mean(shares))


@np.errstate(all="ignore")
def main() -> None:
    trials = make_trials()
    rows = []
    for values in itertools.product(*_GRID.values()):
        margins = Margins(**dict(zip(_GRID, values, strict=True)))
        alarms = false_alarms(trials, margins)
        if max(alarms.values()) <= _MOST_FALSE_ALARMS:
            rows.append((faults_found(trials, margins), margins, alarms))
    for found, margins, alarms in sorted(rows, key=lambda row: -row[0])[:10]:
        shares = ", ".join(f"{group} {share:.2%}" for group, share in alarms.items())
        print(f"{margins} finds {found:.1%}. False alarms: {shares}")


if __name__ == "__main__":
    main()
