"""The cascade's out-of-bag score on related series, and its recall of a rare class.

    python -m benchmarks.forest.scores folds FOLDER
    python -m benchmarks.forest.scores rare FOLDER

FOLDER holds har.npz and Occupancy_Estimation.csv. Only HAR's training subjects are used.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import fusiongaf
from benchmarks.common.pages import RESULTS
from fusiongaf.data import Split, hold_out
from fusiongaf.storage import write_json

N_TREES = 20
UPSTAIRS = 1
SITTING = 3

Parts = tuple[Split, Split]


def har(folder: Path, seed: int, n_subjects: int, n_train: int = 300) -> Parts:
    """Random windows of some subjects, and 1000 of the others, at half of the sampling rate."""
    arrays = np.load(folder / "har.npz")
    series = arrays["Xtrain"][:, :, ::2].astype(np.float32)
    split = Split(series, y=arrays["ytrain"], groups=arrays["subject_train"])
    rng = np.random.default_rng(seed)
    subjects = rng.choice(np.unique(split.groups), n_subjects, replace=False)
    is_train = np.isin(split.groups, subjects)
    train = rng.choice(np.flatnonzero(is_train), n_train, replace=False)
    test = rng.choice(np.flatnonzero(~is_train), 1000, replace=False)
    return split[train], split[test]


def by_time(split: Split, seed: int) -> Parts:
    held = hold_out(split, 0.4, random_state=seed)
    return split[held.train], split[held.test]


def occupancy(folder: Path, seed: int) -> Parts:
    path = folder / "Occupancy_Estimation.csv"
    data = fusiongaf.load(path, label="Room_Occupancy_Count", window=30, step=6)
    return by_time(data.train, seed)


def noise(folder: Path, seed: int) -> Parts:
    """Overlapping windows of noise, whose two labels take turns every 100 rows."""
    readings = np.random.default_rng(seed).normal(size=(4000, 1))
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(temporary) / "noise.npz"
        np.savez(path, X=readings, y=np.arange(4000) // 100 % 2)
        return by_time(fusiongaf.load(path, window=32, step=4).train, seed)


def har_with_rare_class(folder: Path, seed: int, label: int) -> Parts:
    """500 windows, of which 10 have this label, and labels that say only whether they do."""
    train, test = har(folder, seed, n_subjects=14, n_train=1000)
    rare = np.flatnonzero(train.y == label)[:10]
    common = np.flatnonzero(train.y != label)[:490]
    train = train[np.concatenate([rare, common])]
    return Split(train.X, train.y == label, train.groups), Split(test.X, test.y == label)


def cascade(seed: int) -> fusiongaf.CascadeForestClassifier:
    return fusiongaf.CascadeForestClassifier(n_estimators=N_TREES, n_jobs=1, random_state=seed)


def measure_folds(train: Split, test: Split, seed: int) -> dict[str, float]:
    """The cascade on the Split, and on its bare arrays, which hide its groups and its overlap."""
    results = {}
    for name, X in (("plain", train.X), ("folds", train)):
        start = time.process_time()
        model = cascade(seed).fit(X, train.y)
        results[f"{name}_fit_s"] = time.process_time() - start
        results[f"{name}_layers"] = model.n_layers_
        results[f"{name}_out_of_bag"] = model.layer_scores_[model.n_layers_ - 1]
        results[f"{name}_held_out"] = model.score(test.X, test.y)
    return results


def measure_rare(train: Split, test: Split, seed: int) -> dict[str, float]:
    results = {}
    for name, class_weight in (("plain", None), ("balanced", "balanced")):
        predicted = cascade(seed).set_params(class_weight=class_weight).fit(train).predict(test)
        results[f"{name}_recall"] = predicted[test.y].mean()
        results[f"{name}_false_alarms"] = predicted[~test.y].mean()
    return results


CASES: dict[str, dict[str, Callable[[Path, int], Parts]]] = {
    "folds": {
        "Noise, by time": noise,
        "Room Occupancy, by time": occupancy,
        "HAR, 3 subjects": partial(har, n_subjects=3),
        "HAR, 14 subjects": partial(har, n_subjects=14),
    },
    "rare": {
        "HAR, walking upstairs": partial(har_with_rare_class, label=UPSTAIRS),
        "HAR, sitting": partial(har_with_rare_class, label=SITTING),
    },
}
MEASURES = {"folds": measure_folds, "rare": measure_rare}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=list(CASES))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=RESULTS / "forest_scores.json")
    arguments = parser.parse_args()

    by_case: dict[str, list[dict[str, float]]] = {}
    for title, make_parts in CASES[arguments.part].items():
        for seed in range(arguments.seeds):
            train, test = make_parts(arguments.folder, seed)
            measured = MEASURES[arguments.part](train, test, seed)
            run = {name: round(float(value), 4) for name, value in measured.items()}
            print(title, run, flush=True)
            by_case.setdefault(title, []).append(run)

    out = arguments.out
    results = json.loads(out.read_text(encoding="utf-8")) if out.exists() else {}
    write_json(out, results | {arguments.part: by_case})


if __name__ == "__main__":
    main()
