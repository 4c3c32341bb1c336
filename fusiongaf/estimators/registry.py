"""The one list of models, which `load_model`, the commands, the ensemble and the benchmarks read.

This module imports neither torch nor scikit-learn. A model's class is imported when it is first
needed, so `--help` starts quickly and a forest loads without torch.
"""

import difflib
import importlib
import inspect
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from fusiongaf.options.messages import Message, Option

if TYPE_CHECKING:
    from fusiongaf.estimators.base import SeriesModel

TaskName = Literal["classification", "regression", "anomaly detection"]


@dataclass(frozen=True)
class ModelEntry:
    """What the rest of the package knows about one kind of model.

    Attributes:
        name: What `--model` and the benchmarks call it.
        module: The module that defines the class.
        class_name: The class's name. Model files hold it, so it never changes.
        help: One line for `--help`.
        has_size: Whether it has an image size for `search` to choose.
        task: What it predicts: a class, a number, or whether a series is unusual.
    """

    name: str
    module: str
    class_name: str
    help: str
    has_size: bool = False
    task: TaskName = "classification"

    def load_class(self) -> "type[SeriesModel]":
        return getattr(importlib.import_module(self.module), self.class_name)

    @property
    def options(self) -> set[str]:
        """The options that `make_model` takes for this model. This imports the class."""
        return self.load_class().option_names()

    @property
    def fit_options(self) -> set[str]:
        """The options of its `fit`, such as "validation" and "checkpoint"."""
        parameters = inspect.signature(self.load_class().fit).parameters
        return set(parameters) - {"self", "X", "y"}


NETWORK = ModelEntry(
    name="auto",
    module="fusiongaf.estimators.fusion",
    class_name="FusionClassifier",
    help=(
        "A network on fused images: densenet121 for one channel and cnn-mha for more. "
        "Or name one: densenet121, resnet50, cnn-mha, cnn, inception-time or any timm name."
    ),
    has_size=True,
)

MODELS: list[ModelEntry] = [
    ModelEntry(
        name="ridge",
        module="fusiongaf.estimators.ridge.classifier",
        class_name="FusionRidgeClassifier",
        help="Ridge regression on frozen features of the fused images. It fits in seconds.",
        has_size=True,
    ),
    NETWORK,
    ModelEntry(
        name="cascade",
        module="fusiongaf.estimators.cascade",
        class_name="CascadeForestClassifier",
        help="Layers of forests on the raw series.",
    ),
    ModelEntry(
        name="ensemble",
        module="fusiongaf.estimators.ensemble",
        class_name="EnsembleClassifier",
        help="A weighted vote of a network, the cascade and the ridge model.",
    ),
    ModelEntry(
        name="shapelets",
        module="fusiongaf.estimators.forests",
        class_name="ShapeletForestClassifier",
        help="A forest on distances to random subsequences.",
    ),
    ModelEntry(
        name="drcif",
        module="fusiongaf.estimators.forests",
        class_name="DrCIFClassifier",
        help="A forest on statistics of random intervals.",
    ),
    ModelEntry(
        name="proximity",
        module="fusiongaf.estimators.forests",
        class_name="ProximityForestClassifier",
        help="A forest on elastic distances to example series.",
    ),
    ModelEntry(
        name="regressor",
        module="fusiongaf.estimators.ridge.regressor",
        class_name="FusionRidgeRegressor",
        help="The ridge model for a number, such as remaining life. It is the one for --target.",
        has_size=True,
        task="regression",
    ),
    ModelEntry(
        name="anomaly",
        module="fusiongaf.estimators.anomaly.detector",
        class_name="FusionAnomalyDetector",
        help="Finds series that are unlike the healthy ones in training. It needs no labels.",
        task="anomaly detection",
    ),
]

# It can be saved and loaded, but it predicts nothing, so the commands do not offer it.
FEATURES = ModelEntry(
    name="features",
    module="fusiongaf.estimators.features",
    class_name="FusionFeatures",
    help="Frozen features of the fused images, for any scikit-learn model.",
    has_size=True,
)


def find_model(name: str) -> ModelEntry:
    """The entry for a `--model` name. A name that is not listed is taken for a network's.

    Raises:
        ValueError: The name looks like a misspelling of a listed one.
    """
    entries = {entry.name: entry for entry in MODELS}
    if name in entries:
        return entries[name]
    similar = difflib.get_close_matches(name, entries, n=1, cutoff=0.7)
    if similar:
        raise ValueError(f"there is no model {name!r}. Did you mean {similar[0]}?")
    return NETWORK


def make_model(name: str, *, random_state: int | None = None, **options: Any) -> Any:
    """An unfitted model, from its `--model` name and options under their Python names.

    Raises:
        ValueError: The model does not take one of the options.
    """
    entry = find_model(name)
    accepted = entry.options
    for option in options:
        if option not in accepted:
            parts = (Option(option, bare=True), " does not apply to ", Option("model", name), ".")
            raise ValueError(Message(*parts, kind="unused-option"))
    if entry is NETWORK:
        if "network" in options:
            raise ValueError(_network_named_twice(options["network"]))
        options["network"] = name
    if "random_state" in accepted:
        options["random_state"] = random_state
    return entry.load_class().from_options(**options)


def entry_for_class(model_class: type) -> ModelEntry | None:
    """The entry of the class or of its nearest listed parent, or None if there is none."""
    entries = {(entry.module, entry.class_name): entry for entry in (*MODELS, FEATURES)}
    for parent in model_class.__mro__:
        entry = entries.get((parent.__module__, parent.__qualname__))
        if entry is not None:
            return entry
    return None


def entry_for_class_name(class_name: str) -> ModelEntry | None:
    """The entry for the class that a model file names, or None if it is not listed."""
    return {entry.class_name: entry for entry in (*MODELS, FEATURES)}.get(class_name)


def _network_named_twice(network: str) -> Message:
    return Message(
        Option("network", bare=True),
        " is for ",
        Option("model", "ensemble"),
        ". For a network alone, pass ",
        Option("model", network),
        ".",
        kind="unused-option",
    )
