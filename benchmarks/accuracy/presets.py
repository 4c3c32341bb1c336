"""The experiments that can be run by name. Most are those of the two papers."""

from typing import NamedTuple


class Preset(NamedTuple):
    """An experiment.

    Attributes:
        models: For each title in the papers and in our tables, the model as `--models` takes it.
        data: Data sets or groups, as `--data` takes them.
    """

    models: dict[str, str]
    data: list[str]


def _each_field_and_fusion(network: str, title: str) -> dict[str, str]:
    models = {}
    for field in ("gadf", "gasf", "rp"):
        models[f"{field.upper()} + {title}"] = f"{network},fields={field}"
    models[f"Fusion + {title}"] = network
    return models


def _sensor_models(options: str = "") -> dict[str, str]:
    return {
        **_each_field_and_fusion(f"cnn-mha,recipe=paper{options}", "CNN + MHA"),
        "InceptionTime": "inception-time,recipe=paper",
        "Fusion + CNN + MHA, tuned": "cnn-mha",
    }


def _small_sensor_models(options: str = "") -> dict[str, str]:
    return {
        **_each_field_and_fusion(f"cnn-mha,recipe=paper,size=16,epochs=5{options}", "CNN + MHA"),
        "Fusion + CNN + MHA, tuned": "cnn-mha,size=16,epochs=5",
    }


_OCCUPANCY_OPTIONS = ",dimension=1,time_delay=1,threshold=distance,percentage=20"

PRESETS = {
    "ridge": Preset(
        models={"Ridge": "ridge"},
        data=["twenty", "paper-hard", "hard", "vibration", "har.npz", "ElectricDevices"],
    ),
    "fields": Preset(
        models={
            **_each_field_and_fusion("cnn,recipe=paper", "CNN"),
            "GASF in [0, 1] + CNN": "cnn,recipe=paper,fields=gasf,sample_range=0+1",
            "Fusion + CNN, tuned": "cnn",
        },
        data=["paper"],
    ),
    "networks": Preset(
        models={
            "InceptionTime": "inception-time,recipe=paper",
            "Fusion + ResNet": "resnet50,recipe=paper",
            "Fusion + DenseNet121": "densenet121,recipe=paper",
            "Fusion + DenseNet121, tuned": "densenet121",
        },
        data=["paper"],
    ),
    "networks-cpu": Preset(
        models={
            "Fusion + ResNet": "resnet50,recipe=paper,size=64",
            "Fusion + DenseNet121": "densenet121,recipe=paper,size=64",
        },
        data=["paper-hard"],
    ),
    "har": Preset(models=_sensor_models(), data=["HAR"]),
    "occupancy": Preset(models=_sensor_models(_OCCUPANCY_OPTIONS), data=["occupancy"]),
    "har-cpu": Preset(models=_small_sensor_models(), data=["har.npz"]),
    "occupancy-cpu": Preset(models=_small_sensor_models(_OCCUPANCY_OPTIONS), data=["occupancy"]),
    "variants": Preset(
        models={
            "TSCF": "cascade",
            "With the text's RF and CRF": "cascade,forests=rf+crf+rsf+drcif",
            "PF for DrCIF": "cascade,forests=bagged+extra+rsf+pf",
            "Two RSF": "cascade,forests=bagged+extra+rsf+rsf",
            "Two DrCIF": "cascade,forests=bagged+extra+drcif+drcif",
            "Two RSF and two DrCIF": "cascade,forests=rsf+rsf+drcif+drcif",
            "gcForest": "cascade,forests=rf+rf+crf+crf",
        },
        data=["twenty"],
    ),
    "ablations": Preset(
        models={
            "TSCF": "cascade",
            "Without RF": "cascade,forests=extra+rsf+drcif",
            "Without CRF": "cascade,forests=bagged+rsf+drcif",
            "Without RSF": "cascade,forests=bagged+extra+drcif",
            "Without DrCIF": "cascade,forests=bagged+extra+rsf",
            "Without concatenation": "cascade,append_series=False",
        },
        data=["twenty"],
    ),
    "parameters": Preset(
        models={
            "t = 50, s = 15": "cascade",
            **{f"t = {count}": f"cascade,n_estimators={count}" for count in (25, 75, 100, 125)},
            **{f"s = {count}": f"cascade,n_shapelets={count}" for count in (5, 10, 20, 25)},
        },
        data=["folds"],
    ),
    "shapes": Preset(
        models={"Cascade": "cascade", "CNN": "cnn"},
        data=["OSULeaf", "irregular", "multivariate"],
    ),
    "ensemble": Preset(models={"The default ensemble": "ensemble"}, data=["twenty"]),
    "ensemble-named": Preset(
        models={
            "With the CNN": "ensemble,network=cnn",
            "With the CNN and ROCKET": "ensemble,network=cnn,extra=rocket",
        },
        data=["twenty"],
    ),
    "long": Preset(
        models={"auto": "cnn", "whole": "cnn,view=whole"},
        data=["bearings", "stretched"],
    ),
}
