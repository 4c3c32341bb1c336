"""Measure the check on test splits, or its cost: python -m benchmarks.unfamiliar {alarms,cost}"""

import argparse
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fusiongaf
from benchmarks.common.machine import machine
from benchmarks.common.pages import RESULTS
from benchmarks.unfamiliar.cases import FAULTS, load_cases, load_har, with_fault
from fusiongaf.estimators.unfamiliar import ChannelSummary, check_data, skip_data_check
from fusiongaf.storage import write_json

_MOST_FAULTY_SERIES = 500


def measure_alarms() -> list[dict[str, Any]]:
    """For each data set, the false alarms, and the share of each fault that is found."""
    rows = []
    for case in load_cases():
        summary = ChannelSummary.of(case.train)
        check = check_data(case.test, summary)
        sample = case.test[np.random.default_rng(0).permutation(len(case.test))]
        sample = sample[:_MOST_FAULTY_SERIES]
        found = {}
        for fault in FAULTS:
            shares = [
                check_data(with_fault(case.train, sample, fault, channel), summary).unfamiliar
                for channel in range(sample.shape[1])
            ]
            found[fault] = round(float(np.mean(shares)), 4)
        rows.append(
            {
                "group": case.group,
                "name": case.name,
                "series": len(case.test),
                "alarms": int(check.unfamiliar.sum()),
                "message": check.message,
                "found": found,
            }
        )
    return rows


def _milliseconds(call: Callable[[], object], repeat: int) -> float:
    return 1000 * min(timeit.repeat(call, timer=time.process_time, number=1, repeat=repeat))


def measure_cost() -> dict[str, Any]:
    """The CPU time of `check_data`, and of `predict` without it, on HAR windows."""
    har = load_har()
    models = {
        "ridge": fusiongaf.FusionRidgeClassifier(pretrained=False, random_state=0, verbose=False),
        "cnn": fusiongaf.FusionClassifier("cnn", epochs=1, random_state=0, verbose=False),
    }
    rows = []
    for name, model in models.items():
        model.fit(har.train[::60])
        for count, repeat in ((1, 30), (500, 2)):
            X = har.test.X[:count]
            with skip_data_check():
                predict = _milliseconds(partial(model.predict, X), repeat)
            check = _milliseconds(partial(model.check_data, X), repeat)
            rows.append({"model": name, "windows": count, "predict_ms": predict, "check_ms": check})
    return {"machine": machine("numpy", "torch"), "rows": rows}


def main() -> None:
    measurements = {"alarms": measure_alarms, "cost": measure_cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=measurements)
    part = parser.parse_args().part
    write_json(RESULTS / f"unfamiliar.{part}.json", measurements[part]())


if __name__ == "__main__":
    main()
