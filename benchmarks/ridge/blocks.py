"""What each block adds: the test accuracy of the ridge model with some of its blocks.

    python -m benchmarks.ridge.blocks

Each set's features are computed once, with one seed. The classifier's own weighing and solver then
run on each choice of blocks. No set here has more training series than the classifier's sample.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

import fusiongaf
from benchmarks.accuracy.datasets import expand_groups, train_test_splits
from benchmarks.common.pages import RESULTS
from fusiongaf.data import encode_labels
from fusiongaf.estimators.ridge.calibration import Classification
from fusiongaf.estimators.ridge.head import weigh_parts
from fusiongaf.estimators.ridge.solver import solve_exactly
from fusiongaf.estimators.ridge.validation import Validation
from fusiongaf.features.batches import BatchRunner
from fusiongaf.features.config import BLOCKS, IMAGE_PARTS, PARTS
from fusiongaf.storage import write_json

GROUPS = ("twenty", "paper-hard", "hard", "vibration")
CHOICES = {
    "All five blocks": BLOCKS,
    "Without both image blocks": tuple(name for name in BLOCKS if name not in IMAGE_PARTS),
    "Only both image blocks": IMAGE_PARTS,
    **{f"Without `{block}`": tuple(name for name in BLOCKS if name != block) for block in BLOCKS},
    **{f"Only `{block}`": (block,) for block in BLOCKS},
}


def score_choices(name: str) -> dict[str, dict[str, float]]:
    """The accuracy of each choice, and the weight that each block has when all five are offered."""
    ((train, test),) = train_test_splits(name, seed=0)
    model = fusiongaf.FusionFeatures(device="cpu", random_state=0, verbose=False)
    extractor = model.fit(train).extractor_
    known = {}
    new = {}
    for split, features in ((train, known), (test, new)):
        for part, measured in BatchRunner().measure(extractor, split).items():
            features[part] = extractor.parts[part].standardise(measured)
    grams = {part: (values @ values.T).double() for part, values in known.items()}
    products = {part: (new[part] @ values.T).double() for part, values in known.items()}

    classes, codes = encode_labels(train.y)
    objective = Classification(codes, len(classes))
    validation = Validation.for_split(train, codes, np.random.default_rng(0))
    rows = np.arange(len(train))
    accuracy = {}
    block_weights = {}
    for title, blocks in CHOICES.items():
        offered = {part: grams[part] for block in blocks for part in PARTS[block]}
        weights = weigh_parts(offered, objective, validation, rows)
        solution = solve_exactly(_mix(grams, weights), objective.targets(rows), validation)
        outputs = _mix(products, weights) @ solution.dual + solution.intercept
        accuracy[title] = round(float(np.mean(classes[outputs.argmax(dim=1)] == test.y)), 5)
        if blocks == BLOCKS:
            for block in BLOCKS:
                block_weights[block] = round(sum(weights.get(part, 0) for part in PARTS[block]), 3)
    return {"accuracy": accuracy, "weights": block_weights}


def _mix(products: dict[str, torch.Tensor], weights: dict[str, float]) -> torch.Tensor:
    return torch.stack([weight * products[part] for part, weight in weights.items()]).sum(dim=0)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=RESULTS / "ridge_blocks.json")
    arguments = parser.parse_args()
    results = {}
    for name in expand_groups(list(GROUPS)):
        results[name] = score_choices(name)
        print(name, results[name]["weights"], flush=True)
    write_json(arguments.out, results)


if __name__ == "__main__":
    main()
