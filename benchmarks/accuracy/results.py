"""Our recorded runs and the published figures, and the cells that tables make of them."""

import csv
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from benchmarks.common import pages

RESULTS_FILE = pages.RESULTS / "accuracy.csv"
PUBLISHED_FILE = pages.RESULTS / "published.csv"
NOT_RUN = "not run"


def _read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _percent(value: float) -> str:
    return f"{100 * value:.1f}"


class Results:
    """A results file, and the published figures. `data` is always a list of data sets.

    Attributes:
        runs: For each model and data set, the row of each seed.
        published: The figure for each source, model, data set and metric.
    """

    def __init__(self, path: Path = RESULTS_FILE) -> None:
        self.runs: dict[tuple[str, str], dict[str, dict[str, str]]] = defaultdict(dict)
        for row in _read_rows(path):
            self.runs[row["model"], row["data"]][row["seed"]] = row
        self.published = {
            (row["source"], row["model"], row["data"], row["metric"]): float(row["value"])
            for row in _read_rows(PUBLISHED_FILE)
        }

    def sets_run(self, model: str, data: list[str]) -> list[str]:
        """The data sets on which the model has a run."""
        return [name for name in data if self.runs[model, name]]

    def means_by_seed(self, model: str, data: list[str], metric: str = "accuracy") -> list[float]:
        """The mean over the data sets, for each seed that has all of them."""
        values = defaultdict(list)
        for name in data:
            for seed, row in self.runs[model, name].items():
                if row[metric]:
                    values[seed].append(float(row[metric]))
        return [fmean(values[seed]) for seed in sorted(values) if len(values[seed]) == len(data)]

    def accuracy(self, model: str, data: list[str]) -> float:
        """The mean over the data sets and the seeds."""
        return fmean(self.means_by_seed(model, data))

    def accuracy_by_set(self, model: str, data: list[str]) -> dict[str, float]:
        return {name: self.accuracy(model, [name]) for name in self.sets_run(model, data)}

    def published_by_set(self, source: str, model: str, data: list[str]) -> dict[str, float]:
        return {name: self.published[source, model, name, "accuracy"] for name in data}

    def published_models(self, source: str, name: str, metric: str = "accuracy") -> list[str]:
        """The models for which the source gives this metric on the data set `name`."""
        return [
            model
            for own_source, model, own_name, own_metric in self.published
            if (own_source, own_name, own_metric) == (source, name, metric)
        ]

    def score_cell(self, model: str, data: list[str], metric: str = "accuracy") -> str:
        """In percent: the mean over the seeds ± half of their range."""
        means = self.means_by_seed(model, data, metric)
        if not means:
            return NOT_RUN
        if len(means) == 1:
            return _percent(means[0])
        half_range = (max(means) - min(means)) / 2
        return f"{_percent(fmean(means))} ± {_percent(half_range)}"

    def seeds_cell(self, model: str, data: list[str]) -> str:
        """The number of seeds, or its range over the data sets."""
        counts = {len(self.runs[model, name]) for name in self.sets_run(model, data)}
        if len(counts) > 1:
            return f"{min(counts)} to {max(counts)}"
        return str(max(counts, default=0))

    def seconds_cell(self, model: str, data: list[str]) -> str:
        """The processor time to fit and predict every data set once."""
        means = self.means_by_seed(model, data, "cpu_seconds")
        return f"{fmean(means) * len(data):.0f}" if means else ""

    def published_cell(
        self, source: str, model: str, data: list[str], metric: str = "accuracy"
    ) -> str:
        """In percent, or empty unless the source has every data set."""
        values = [self.published.get((source, model, name, metric)) for name in data]
        return "" if None in values else _percent(fmean(values))
