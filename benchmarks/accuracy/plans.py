"""What `accuracy.py` can run: models and data sets by name, and the two papers' experiments as presets."""

import ast
import contextlib
import os
from pathlib import Path
from typing import Any, NamedTuple

import fusiongaf
from fusiongaf.data import Split, hold_out

GROUPS = {
    "paper": ["FaceAll", "FiftyWords", "Fish", "OSULeaf", "SwedishLeaf", "TwoPatterns", "Wafer"],
    "twenty": [
        *("Adiac", "ArrowHead", "Beef", "BME", "CBF", "Chinatown", "Coffee", "CricketX"),
        *("DistalPhalanxOutlineCorrect", "ECG200", "GunPoint", "Ham", "ItalyPowerDemand", "Lightning7", "Meat"),
        *("MoteStrain", "SyntheticControl", "Trace", "UMD", "Wine"),
    ],
    "irregular": ["PickupGestureWiimoteZ", "DodgerLoopDay", "MelbournePedestrian"],
    "multivariate": ["BasicMotions", "JapaneseVowels", "Epilepsy", "RacketSports", "ERing", "PenDigits"],
    "folds": [f"{name}@folds" for name in ("BME", "CBF", "Chinatown", "DiatomSizeReduction", "GunPoint", "MoteStrain")],
    "occupancy": ["RoomOccupancy@rows", "RoomOccupancy@time"],
    "bearings": [f"generated-bearings@{length}" for length in (2048, 8192)],
    "stretched": [f"{name}@2048" for name in ("GunPoint", "CBF", "ECG200", "Trace", "Lightning7")],
}
CLASSES = {
    "cascade": "CascadeForestClassifier",
    "shapelets": "ShapeletForestClassifier",
    "drcif": "DrCIFClassifier",
    "proximity": "ProximityForestClassifier",
    "ensemble": "EnsembleClassifier",
}
"""Any other model is a network of `FusionClassifier`."""


class Preset(NamedTuple):
    models: dict[str, str]
    """From the name in the papers and in our tables to the model."""
    data: list[str]


def _each_field(network: str, title: str) -> dict[str, str]:
    alone = {f"{field.upper()} + {title}": f"{network},fields={field}" for field in ("gadf", "gasf", "rp")}
    return alone | {f"Fusion + {title}": network}


def _sensors(options: str) -> dict[str, str]:
    return _each_field(f"cnn-mha,recipe=paper{options}", "CNN + MHA") | {
        "InceptionTime": "inception-time,recipe=paper",
        "Fusion + CNN + MHA, tuned": "cnn-mha",
    }


def _small_sensors(options: str) -> dict[str, str]:
    models = _each_field(f"cnn-mha,recipe=paper,size=16,epochs=5{options}", "CNN + MHA")
    return models | {"Fusion + CNN + MHA, tuned": "cnn-mha,size=16,epochs=5"}


_OCCUPANCY = ",dimension=1,time_delay=1,threshold=distance,percentage=20"
_LAYER = ("bagged", "extra", "rsf", "drcif")

PRESETS = {
    "fields": Preset(
        _each_field("cnn,recipe=paper", "CNN")
        | {"GASF in [0, 1] + CNN": "cnn,recipe=paper,fields=gasf,sample_range=0+1", "Fusion + CNN, tuned": "cnn"},
        ["paper"],
    ),
    "networks": Preset(
        {
            "InceptionTime": "inception-time,recipe=paper",
            "Fusion + ResNet": "resnet50,recipe=paper",
            "Fusion + DenseNet121": "densenet121,recipe=paper",
            "Fusion + DenseNet121, tuned": "densenet121",
        },
        ["paper"],
    ),
    "har": Preset(_sensors(""), ["HAR"]),
    "occupancy": Preset(_sensors(_OCCUPANCY), ["occupancy"]),
    "har-cpu": Preset(_small_sensors(""), ["har.npz"]),
    "occupancy-cpu": Preset(_small_sensors(_OCCUPANCY), ["occupancy"]),
    "variants": Preset(
        {
            "TSCF": "cascade",
            "With the text's RF and CRF": "cascade,forests=rf+crf+rsf+drcif",
            "PF for DrCIF": "cascade,forests=bagged+extra+rsf+pf",
            "Two RSF": "cascade,forests=bagged+extra+rsf+rsf",
            "Two DrCIF": "cascade,forests=bagged+extra+drcif+drcif",
            "Two RSF and two DrCIF": "cascade,forests=rsf+rsf+drcif+drcif",
            "gcForest": "cascade,forests=rf+rf+crf+crf",
        },
        ["twenty"],
    ),
    "ablations": Preset(
        {"TSCF": "cascade"}
        | {
            f"Without {title}": f"cascade,forests={'+'.join(kept for kept in _LAYER if kept != name)}"
            for name, title in zip(_LAYER, ("RF", "CRF", "RSF", "DrCIF"), strict=True)
        }
        | {"Without concatenation": "cascade,append_series=False"},
        ["twenty"],
    ),
    "parameters": Preset(
        {"t = 50, s = 15": "cascade"}
        | {f"t = {trees}": f"cascade,n_estimators={trees}" for trees in (25, 75, 100, 125)}
        | {f"s = {shapelets}": f"cascade,n_shapelets={shapelets}" for shapelets in (5, 10, 20, 25)},
        ["folds"],
    ),
    "shapes": Preset({"Cascade": "cascade", "CNN": "cnn"}, ["OSULeaf", "irregular", "multivariate"]),
    "ensemble": Preset({"With DenseNet121": "ensemble,network=densenet121"}, ["twenty"]),
    "ensemble-cpu": Preset(
        {"With the CNN": "ensemble,network=cnn", "With the CNN and ROCKET": "ensemble,network=cnn,extra=rocket"},
        ["twenty"],
    ),
    "long": Preset({"auto": "cnn", "whole": "cnn,view=whole"}, ["bearings", "stretched"]),
}


def sets(choices: list[str]) -> list[str]:
    return [name for choice in choices for name in GROUPS.get(choice, [choice])]


def build(model: str, seed: int, threads: int) -> Any:
    """An unfitted classifier from `NAME[,OPTION=VALUE ...]`, in which `+` parts the items of a list."""
    name, *settings = model.split(",")
    options = {option: _value(text) for option, _, text in (setting.partition("=") for setting in settings)}
    if options.get("extra") == "rocket":
        options["extra"] = [_rocket(seed)]
    if name not in CLASSES:
        return fusiongaf.FusionClassifier(name, random_state=seed, verbose=False, **options)
    options |= {"verbose": False} if name == "ensemble" else {}
    return getattr(fusiongaf, CLASSES[name])(random_state=seed, n_jobs=threads, **options)


def _value(text: str) -> Any:
    if "+" in text:
        return tuple(map(_value, text.split("+")))
    with contextlib.suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    return text


def _rocket(seed: int) -> Any:
    """A classifier from another library, as a user would add one."""
    from pyts.transformation import ROCKET
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(ROCKET(random_state=seed), StandardScaler(), LogisticRegression(max_iter=1000))


def trials(data: str, seed: int) -> list[tuple[Split, Split]]:
    """The series to fit and to score, from `SOURCE[@PROTOCOL]`. Only cross-validation gives several pairs."""
    source, _, protocol = data.partition("@")
    if source == "generated-bearings":
        from fusiongaf.data import bearings

        length = int(protocol or 8192)
        return [(bearings(200, length, seed=2 * seed), bearings(400, length, speed=0.96, seed=2 * seed + 1))]
    if (local := Path(os.environ.get("FUSIONGAF_DATA", ""), source)).is_file():
        source = str(local)
    dataset = fusiongaf.load(source, **({"window": 30, "step": 1} if protocol in ("rows", "time") else {}))
    whole = dataset.train
    if protocol == "folds":
        from sklearn.model_selection import StratifiedKFold

        folds = StratifiedKFold(5, shuffle=True, random_state=seed).split(whole.y, whole.y)
        return [(whole[kept], whole[held]) for kept, held in folds]
    if protocol.isdecimal():
        return [tuple(_stretched(split, int(protocol)) for split in (whole, dataset.test))]
    if protocol not in ("", "rows", "time"):
        raise ValueError(f"a protocol is folds, rows, time or a length; got {protocol!r}.")
    if dataset.test is not None:
        return [(whole, dataset.test)]
    # Given the labels alone, `hold_out` cannot know that windows overlap: that is the paper's split.
    parts = hold_out(whole.y if protocol == "rows" else whole, 0.2, random_state=seed)
    return [(whole[parts.train], whole[parts.test])]


def _stretched(split: Split, length: int) -> Split:
    from scipy.ndimage import zoom

    return Split(zoom(split.X, (1, 1, length / split.shape[2]), order=1), split.y)
