"""Measure the anomaly detector on the data in FUSIONGAF_DATA.

python -m benchmarks.anomaly {auc,alarms,speed}
python -m benchmarks.anomaly auc --split train    # to try a change: no test split, no file
"""

import argparse
import tempfile
import time
import timeit
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import NearestNeighbors

import fusiongaf
from benchmarks.accuracy.datasets import GROUPS
from benchmarks.anomaly import cases
from benchmarks.anomaly.cases import Case
from benchmarks.common.machine import machine
from benchmarks.common.pages import RESULTS
from fusiongaf.data import Split, bearings
from fusiongaf.storage import write_json

_MOST_NEW_SERIES = 500
_MOST_ANOMALIES = 150
_MOST_FAULTY_SERIES = 45


def _detector() -> fusiongaf.FusionAnomalyDetector:
    return fusiongaf.FusionAnomalyDetector(random_state=0, verbose=False)


def _auc(healthy: np.ndarray, anomalies: np.ndarray) -> float:
    """How often a healthy series scores above an anomaly. A tie counts half."""
    return float(1 + np.sign(healthy[:, None] - anomalies).mean()) / 2


def _some(split: Split, count: int) -> Split:
    return split[np.sort(np.random.default_rng(0).permutation(len(split))[:count])]


def _compare(case: Case) -> dict[str, float]:
    assert case.anomalies is not None
    train, *new = (
        split.X.reshape(len(split), -1) for split in (case.train, case.healthy, case.anomalies)
    )
    detector = _detector().fit(case.train)
    healthy, anomalies = map(detector.score_samples, (case.healthy, case.anomalies))
    neighbours = NearestNeighbors(n_neighbors=1).fit(train)
    forest = IsolationForest(random_state=0).fit(train)
    return {
        "training_series": len(train),
        "detector": _auc(healthy, anomalies),
        "nearest_neighbour": _auc(*(-neighbours.kneighbors(X)[0][:, 0] for X in new)),
        "isolation_forest": _auc(*map(forest.score_samples, new)),
        "false_alarms": float(np.mean(healthy < detector.offset_)),
        "found": float(np.mean(anomalies < detector.offset_)),
    }


def measure_auc(split: str) -> list[dict[str, Any]]:
    rows = []
    for name in GROUPS["twenty"]:
        folds = [_compare(case) for case in cases.archive_cases(name, split)]
        means = {key: round(float(np.mean([fold[key] for fold in folds])), 4) for key in folds[0]}
        rows.append({"name": name} | means)
        print(rows[-1], flush=True)
    print(f"mean AUC: {np.mean([row['detector'] for row in rows]):.3f}")
    return rows


def _alarms(case: Case) -> dict[str, Any]:
    detector = _detector().fit(case.train)
    healthy = detector.score_samples(_some(case.healthy, _MOST_NEW_SERIES))
    row: dict[str, Any] = {
        "name": case.name,
        "training_series": len(case.train),
        "validation": detector.validation_,
        "new_series": len(healthy),
        "false_alarms": float(np.mean(healthy < detector.offset_)),
    }
    if case.anomalies is not None:
        anomalies = detector.score_samples(_some(case.anomalies, _MOST_ANOMALIES))
        row |= {
            "found": float(np.mean(anomalies < detector.offset_)),
            "auc": _auc(healthy, anomalies),
        }
    if case.train.shape[1] > 1 and not case.name.startswith("The same"):
        row["faults"] = {}
        for fault in cases.FAULTS:
            X, channels = cases.with_fault(case, _some(case.healthy, _MOST_FAULTY_SERIES), fault)
            diagnosis = detector.diagnose(X)
            is_right = diagnosis.channel_scores.argmin(axis=1) == channels
            shares = {"found": diagnosis.is_anomaly.mean(), "named": is_right.mean()}
            row["faults"][fault] = {key: round(float(share), 4) for key, share in shares.items()}
    print(row, flush=True)
    return row


def measure_alarms() -> dict[str, Any]:
    archive = [cases.archive_cases(name, "test")[0] for name in cases.MULTIVARIATE]
    return {
        "recordings": [_alarms(case) for case in cases.recording_cases()],
        "archive": [_alarms(case) for case in archive],
    }


def measure_speed() -> dict[str, Any]:
    """Generated vibration in series of 256 samples, from ever larger training sets."""
    new = bearings(200, 256, seed=1).X
    _detector().fit(new[:10]).predict(new[:1])
    rows = []
    for count in (100, 1000, 100_000):
        X = bearings(count, 256).X
        start = time.perf_counter()
        detector = _detector().fit(X)
        row = {"training_series": count, "fit_seconds": time.perf_counter() - start}
        for key, batch, repeat in (("one_ms", new[:1], 20), ("batch_ms", new, 1)):
            names = {"detector": detector, "batch": batch}
            times = timeit.repeat("detector.predict(batch)", globals=names, number=1, repeat=repeat)
            row[key] = 1000 * min(times) / len(batch)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.safetensors")
            detector.save(path)
            row["file_mb"] = path.stat().st_size / 1e6
        rows.append(row)
    return {"machine": machine("torch", "timm"), "rows": rows}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=("auc", "alarms", "speed"))
    parser.add_argument("--split", choices=("train", "test"), default="test", help="for auc")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "interpolated")
    measurements = {
        "auc": lambda: measure_auc(arguments.split),
        "alarms": measure_alarms,
        "speed": measure_speed,
    }
    results = measurements[arguments.part]()
    if arguments.part != "auc" or arguments.split == "test":
        write_json(RESULTS / f"anomaly.{arguments.part}.json", results)


if __name__ == "__main__":
    main()
