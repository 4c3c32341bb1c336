"""Record PyRQA's measures of some small series in pyrqa.json, which test_peers.py reads.

    pip install PyRQA
    python tests/analysis/peers/record.py

PyRQA's baseline variant is plain Python, and needs no OpenCL. It counts a distance under the
threshold, and we also count one that equals it. So each threshold lies between two distances.
"""

import json
from importlib import metadata
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pyrqa.analysis_type import Classic, Cross
from pyrqa.metric import EuclideanMetric, MaximumMetric, TaxicabMetric
from pyrqa.neighbourhood import FixedRadius
from pyrqa.settings import Settings
from pyrqa.time_series import EmbeddedSeries, TimeSeries
from pyrqa.variants.rqa.radius.baseline import Baseline

METRICS = {"l1": TaxicabMetric, "l2": EuclideanMetric, "linf": MaximumMetric}
ORDERS = {"l1": 1, "l2": 2, "linf": np.inf}
ATTRIBUTES = {
    "recurrence_rate": "recurrence_rate",
    "determinism": "determinism",
    "mean_diagonal": "average_diagonal_line",
    "diagonal_entropy": "entropy_diagonal_lines",
    "longest_diagonal": "longest_diagonal_line",
    "laminarity": "laminarity",
    "trapping_time": "trapping_time",
    "vertical_entropy": "entropy_vertical_lines",
    "longest_vertical": "longest_vertical_line",
}
DEFAULTS = {
    "dimension": 1,
    "time_delay": 1,
    "norm": "l2",
    "theiler": 1,
    "min_diagonal": 2,
    "min_vertical": 2,
}
# The names of the series, and the options that differ from DEFAULTS.
CASES = [
    (["noise"], {}),
    (["wave"], {"dimension": 3, "time_delay": 4}),
    (["wave"], {"dimension": 2, "time_delay": 7, "norm": "l1", "min_diagonal": 4}),
    (["walk"], {"dimension": 4, "time_delay": 2, "norm": "linf", "min_vertical": 5}),
    (["walk"], {"dimension": 2, "theiler": 0}),
    (["walk"], {"dimension": 3, "time_delay": 3, "theiler": 6}),
    (["noise"], {"dimension": 2, "min_diagonal": 1, "min_vertical": 1}),
    (["wave", "walk"], {"dimension": 2, "time_delay": 3, "theiler": 0}),
    (["walk", "wave"], {"dimension": 3, "norm": "linf", "theiler": 0, "min_vertical": 3}),
    (["wave", "walk"], {"norm": "l1", "theiler": 4}),
    (["channels"], {"dimension": 2, "time_delay": 2, "multivariate": True}),
]


def make_series():
    random = np.random.default_rng(0)
    series = {
        "noise": random.standard_normal(90),
        "wave": np.sin(np.arange(150) / 4) + 0.1 * random.standard_normal(150),
        "walk": 0.15 * random.standard_normal(110).cumsum(),
        "channels": random.standard_normal((3, 70)).cumsum(axis=1),
    }
    return {name: values.round(4) for name, values in series.items()}


def states(values, options):
    span = (options["dimension"] - 1) * options["time_delay"]
    windows = sliding_window_view(np.atleast_2d(values), span + 1, axis=1)
    return np.hstack(list(windows[..., :: options["time_delay"]]))


def threshold_without_ties(inputs, options):
    """The middle of the widest gap between distances, at a recurrence rate of 10% to 15%."""
    differences = states(inputs[0], options)[:, None] - states(inputs[-1], options)
    distances = np.sort(np.linalg.norm(differences, ORDERS[options["norm"]], axis=-1), axis=None)
    near = distances[int(0.1 * len(distances)) : int(0.15 * len(distances))]
    widest = np.diff(near).argmax()
    return round(float(near[widest : widest + 2].mean()), 6)


def as_pyrqa_series(values, options):
    if values.ndim > 1:
        return EmbeddedSeries(states(values, options))
    return TimeSeries(
        values, embedding_dimension=options["dimension"], time_delay=options["time_delay"]
    )


def measure(inputs, options):
    # PyRQA's vertical lines run along its second series, and ours along the first.
    series = tuple(as_pyrqa_series(values, options) for values in reversed(inputs))
    settings = Settings(
        series if len(series) == 2 else series[0],
        analysis_type=Cross if len(series) == 2 else Classic,
        neighbourhood=FixedRadius(options["threshold"]),
        similarity_measure=METRICS[options["norm"]],
        theiler_corrector=options["theiler"],
    )
    result = Baseline(settings, verbose=False).run()
    result.min_diagonal_line_length = options["min_diagonal"]
    result.min_vertical_line_length = options["min_vertical"]
    return {name: float(getattr(result, attribute)) for name, attribute in ATTRIBUTES.items()}


def main():
    series = make_series()
    cases = []
    for names, changes in CASES:
        inputs = [series[name] for name in names]
        options = DEFAULTS | changes
        options["threshold"] = threshold_without_ties(inputs, options)
        cases.append({"series": names, "options": options, "measures": measure(inputs, options)})
    record = {
        "version": metadata.version("PyRQA"),
        "series": {name: values.tolist() for name, values in series.items()},
        "cases": cases,
    }
    Path(__file__).with_name("pyrqa.json").write_text(json.dumps(record) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
