"""Measure the tuned recipe's heuristics, each against the recipe without it.

    python -m benchmarks.training.ablation levels warp antialias views

Each variant trains the small CNN on two thirds of a training split and is scored on the rest,
for each of three folds. Variants share the folds and the seeds. No test split is read.
The sets are taken from the folder FUSIONGAF_DATA if they are there, and else downloaded.
Results are added to a CSV file as they come, and the same command resumes.
"""

import argparse
import csv
import math
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from scipy.stats import rankdata
from sklearn.feature_selection import f_classif
from sklearn.model_selection import StratifiedKFold
from torch import Tensor, nn
from torch.nn.functional import nll_loss

import fusiongaf
from benchmarks.common.pages import RESULTS
from fusiongaf.data import Split, encode_labels
from fusiongaf.estimators.view_selection import ViewSelector
from fusiongaf.storage import fingerprint
from fusiongaf.training import levels
from fusiongaf.training.batches import SeriesSet
from fusiongaf.training.checkpoint import TrainConfig
from fusiongaf.training.config import ModelConfig, resolve_config
from fusiongaf.training.inference import predict_log_proba
from fusiongaf.training.trainer import Trainer

RESULTS_FILE = RESULTS / "training_ablation.csv"
RUN_COLUMNS = ["preset", "variant", "data", "fold"]
COLUMNS = [*RUN_COLUMNS, "accuracy", "log_loss", "warp_share", "centered", "view"]
FOLDS = 3
BATCH_SIZE = 32
CPU = torch.device("cpu")


class TestedLevelBranch(levels.LevelBranch):
    """The level branch with significance tests. They did not pay, so the package has none.

    An input gets a tenth of the weight unless one of the first `tests` analyses of variance finds
    that it differs between the classes: of its values, their ranks, or the ranks of their sizes.
    """

    def __init__(self, channels: int, classes: int, tests: int) -> None:
        super().__init__(channels, classes)
        self.tests = tests

    def calibrate(self, mean: Tensor, variance: Tensor, y: Tensor) -> None:
        super().calibrate(mean, variance, y)
        features = self._features(mean, variance).repeat(1, 1, 2)
        inputs = self._standardize(features).flatten(1).numpy()
        forms = [inputs, rankdata(inputs, axis=0), rankdata(abs(inputs), axis=0)]
        p_values = np.array([f_classif(form, y.numpy())[1] for form in forms[: self.tests]])
        weights = np.where((p_values < 0.005).any(axis=0), 1, 0.1)
        self.trust.copy_(torch.from_numpy(weights).view_as(self.trust))


@dataclass(frozen=True)
class Variant:
    """A change to the recipe.

    Attributes:
        options: For `resolve_config`.
        tests: Those of a `TestedLevelBranch`. With 0, the branch is the package's own.
        constants: Names under `fusiongaf.training`, and the values that replace theirs.
        edit: Changes the level branch once it is calibrated.
        chooses_view: Whether trials choose the view. Otherwise it is "whole".
    """

    options: dict[str, Any] = field(default_factory=dict)
    tests: int = 3
    constants: dict[str, float] = field(default_factory=dict)
    edit: Callable[[levels.LevelBranch], None] | None = None
    chooses_view: bool = False


@dataclass(frozen=True)
class Preset:
    """The others are compared with the first variant. `constants` apply to all of them."""

    variants: dict[str, Variant]
    data: list[str]
    size: int
    steps: int
    constants: dict[str, float] = field(default_factory=dict)


def _one_scale(branch: levels.LevelBranch) -> None:
    """Scale all inputs by their spread over all series."""
    branch.scale[:, 2:] = branch.scale[:, :2]


def _default_initialization(branch: levels.LevelBranch) -> None:
    bound = branch.hidden.in_features**-0.5
    generator = torch.Generator().manual_seed(0)
    for parameter in branch.hidden.parameters():
        nn.init.uniform_(parameter, -bound, bound, generator=generator)


_PLAIN_AVERAGE = {"series._AVERAGE_WEIGHT": 1.0}
_NOT_CENTERED = {"center_images": False}
_CENTERED = {"center_images": True}

PRESETS = {
    "levels": Preset(
        variants={
            "three tests": Variant(),
            "one test": Variant(tests=1),
            "no test": Variant(tests=0),
            "default initialisation": Variant(edit=_default_initialization),
            "no noise": Variant(constants={"levels._NOISE": 0}),
            "no logit scale": Variant(constants={"levels._LOGIT_SCALE": 1}),
            "no resolution": Variant(constants={"levels._RESOLUTION": 1e-12}),
            "no within-class scale": Variant(edit=_one_scale),
            "no branch": Variant(options={"levels": False}),
        },
        data=[
            "PickupGestureWiimoteZ",
            "DodgerLoopDay",
            "MelbournePedestrian",
            "InsectEPGSmallTrain",
            "UMD",
            "JapaneseVowels",
            "Epilepsy",
            "RacketSports",
            "ERing",
            "ECG200",
            "Lightning7",
            "Ham",
        ],
        size=16,
        steps=200,
        constants=_PLAIN_AVERAGE,
    ),
    "warp": Preset(
        variants={
            "weakened": Variant(options=_NOT_CENTERED),
            "full": Variant(options=_NOT_CENTERED | {"warp_share": 1}),
            "none": Variant(options=_NOT_CENTERED | {"warp_share": 0}),
            "weakened, centred": Variant(options=_CENTERED),
            "full, centred": Variant(options=_CENTERED | {"warp_share": 1}),
            "none, centred": Variant(options=_CENTERED | {"warp_share": 0}),
        },
        data=[
            "Wine",
            "Meat",
            "Coffee",
            "Adiac",
            "Beef",
            "Ham",
            "DistalPhalanxOutlineCorrect",
            "GunPoint",
        ],
        size=32,
        steps=250,
        constants=_PLAIN_AVERAGE,
    ),
    "antialias": Preset(
        variants={
            "no average": Variant({"antialias": False}),
            "half average": Variant(),
            "plain average": Variant(constants=_PLAIN_AVERAGE),
        },
        data=["OSULeaf", "CricketX", "Lightning7", "Trace", "FaceAll", "Fish", "Ham", "Computers"],
        size=32,
        steps=250,
    ),
    # Archive sets on which the screen calls for trials.
    "views": Preset(
        variants={"chosen": Variant(chooses_view=True), "whole": Variant()},
        data=["Epilepsy", "Computers"],
        size=32,
        steps=250,
    ),
}


def training_split(name: str) -> Split:
    local = Path(os.environ.get("FUSIONGAF_DATA", "")).glob(f"u*/{name}.zip")
    return fusiongaf.load(next(local, name)).train


def folds(split: Split) -> Iterator[tuple[Split, Split]]:
    """The training and the held-out series of each fold, with class codes for labels."""
    _, codes = encode_labels(split.y)
    split = replace(split, y=codes)
    splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    for train, held_out in splitter.split(codes, codes):
        yield split[train], split[held_out]


def configure(
    preset: Preset, variant: Variant, train: Split, seed: int
) -> tuple[ModelConfig, TrainConfig]:
    n_classes = int(train.y.max()) + 1
    length = SeriesSet(train).typical_length
    make_config = partial(
        resolve_config,
        network="cnn",
        n_channels=train.shape[1],
        n_classes=n_classes,
        size=preset.size,
        length=length,
        **variant.options,
    )
    train_config = TrainConfig(
        pretrained=False,
        epochs=math.ceil(preset.steps / math.ceil(len(train) / BATCH_SIZE)),
        batch_size=BATCH_SIZE,
        class_weight=(1.0,) * n_classes,
        seed=seed,
    )
    if not variant.chooses_view:
        return make_config(), train_config
    selector = ViewSelector(
        make_config,
        train_config,
        train,
        train.y,
        length=length,
        device=CPU,
        graphed=False,
        verbose=False,
    )
    view = selector.select("auto", None)
    return make_config(view=view.name, crop=view.crop), train_config


def score(
    preset: Preset,
    variant: Variant,
    fold: tuple[Split, Split],
    seed: int,
    known: dict[str, dict[str, Any]],
) -> dict[str, Any]:
    """Train and score a variant, unless `known` has a run that started from the same state."""
    config, train_config = configure(preset, variant, fold[0], seed)
    train, held_out = (SeriesSet(split, split.y) for split in fold)
    with ExitStack() as patches:
        if variant.tests:
            branch = partial(TestedLevelBranch, tests=variant.tests)
            patches.enter_context(mock.patch("fusiongaf.training.model.LevelBranch", branch))
        for name, value in (preset.constants | variant.constants).items():
            patches.enter_context(mock.patch(f"fusiongaf.training.{name}", value))
        trainer = Trainer(config, train_config, train, CPU)
        model = trainer.model
        if variant.edit:
            variant.edit(model.levels)
        state = {name: value.numpy() for name, value in model.state_dict().items()}
        start = fingerprint(f"{model.config} {variant.constants}", state)
        if start not in known:
            trainer.run(graphed=False, verbose=False)
            log_proba = predict_log_proba(model, held_out, BATCH_SIZE)
            known[start] = {
                "accuracy": round(float((log_proba.argmax(1) == held_out.codes).float().mean()), 4),
                "log_loss": round(float(nll_loss(log_proba, held_out.codes)), 4),
                "warp_share": model.config.warp_share,
                "centered": model.config.center_images,
                "view": f"{config.view} {config.crop or ''}".strip(),
            }
    return known[start]


def read_rows(path: Path = RESULTS_FILE) -> list[dict[str, str]]:
    if not path.exists():
        return []
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def run_preset(name: str, done: set[tuple[str, ...]]) -> Iterator[dict[str, Any]]:
    """The rows of a preset, less those `done`."""
    preset = PRESETS[name]
    for data in preset.data:
        for index, fold in enumerate(folds(training_split(data))):
            known: dict[str, dict[str, Any]] = {}
            for title, variant in preset.variants.items():
                if (name, title, data, str(index)) not in done:
                    row = {"preset": name, "variant": title, "data": data, "fold": index}
                    yield row | score(preset, variant, fold, seed=index, known=known)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("presets", nargs="+", choices=PRESETS)
    parser.add_argument("--out", type=Path, default=RESULTS_FILE)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # of gaps, and of classes with under three series
    done = {tuple(row[name] for name in RUN_COLUMNS) for row in read_rows(arguments.out)}
    with arguments.out.open("a", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        for name in arguments.presets:
            for row in run_preset(name, done):
                writer.writerow(row)
                file.flush()
                print(*row.values(), sep=", ", flush=True)


if __name__ == "__main__":
    main()
