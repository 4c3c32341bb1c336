"""`export_onnx`: refuse what cannot be exported, then convert, check and write."""

import importlib.util
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from fusiongaf.estimators.base import SeriesModel
from fusiongaf.estimators.registry import entry_for_class
from fusiongaf.exporting.metadata import describe_model
from fusiongaf.exporting.probes import probe_series, warn_if_float32_is_coarse
from fusiongaf.options.checks import check_int
from fusiongaf.storage import PathLike, replacing

PRODUCER = "fusiongaf"

_PACKAGES = ("onnx", "onnxscript", "onnxruntime")
_EXPORTABLE = (
    "FusionClassifier",
    "FusionRidgeClassifier",
    "FusionRidgeRegressor",
    "FusionAnomalyDetector",
    "FusionFeatures",
)

# An ONNX file opens with its version, and then its producer's name.
_OWN_HEADER = re.compile(rb"\x08.\x12\x09" + PRODUCER.encode(), re.DOTALL)


@dataclass(frozen=True)
class ExportedFile:
    """What `export_onnx` wrote.

    Attributes:
        path: The file.
        n_channels, length: Its input has the shape (batch, n_channels, length).
        output: The name of its first output.
        difference: The largest difference from the model's answers that the check found.
    """

    path: Path
    n_channels: int
    length: int
    output: str
    difference: float


def export_onnx(model: Any, path: PathLike, *, length: int | None = None) -> ExportedFile:
    """Write a fitted model, with its imaging, as one ONNX file. It needs `fusiongaf[export]`.

    The input, "series", is raw series with no gaps, as float32 (batch, channels, time). The first
    output is what `predict_proba` gives; for a regressor `predict`, for a detector
    `score_samples`, and for `FusionFeatures` `transform`. A series with NaN or infinity gives NaN.
    The file appears only after ONNX Runtime has given the model's answers with it.

    Args:
        model: A network, a model on `FusionFeatures`, or a fitted `SizeSearch` of one of those.
        path: The file. One that exists is replaced only if it is an earlier export.
        length: The samples in each series. By default that of the longest training series.

    Raises:
        ValueError: The model has no ONNX form, as a forest has none, or the check failed.
        FileExistsError: `path` is some other file.
        ImportError: The extra `[export]` is not installed.
    """
    model = _exportable_model(model)
    length = model.lengths_[1] if length is None else check_int("length", length)
    target = Path(path).expanduser()
    _check_target(target)
    _check_packages()

    # These load torch and the extra, which a refusal should not wait for.
    from fusiongaf.exporting.check import check_file
    from fusiongaf.exporting.conversion import to_onnx
    from fusiongaf.exporting.forms import torch_form

    form = torch_form(model, length)
    series = probe_series(model, length)
    expected = form.reference(series)
    warn_if_float32_is_coarse(model)
    with replacing(target) as temporary:
        temporary.touch()  # A folder that cannot be written to fails before the slow part.
        temporary.write_bytes(to_onnx(form, series, PRODUCER, describe_model(model, length)))
        difference = check_file(temporary, form, series, expected)
        _check_target(target)
    return ExportedFile(target, len(model.channels_), length, form.outputs[0], difference)


def _exportable_model(model: Any) -> SeriesModel:
    if hasattr(model, "refit") and hasattr(model, "estimator"):
        message = "This %(name)s has no best_estimator_ to export: fit it, with refit=True."
        check_is_fitted(model, "best_estimator_", msg=message)
        model = model.best_estimator_
    entry = entry_for_class(type(model))
    if entry is None or entry.class_name not in _EXPORTABLE:
        raise ValueError(_refusal(model, None if entry is None else entry.name))
    check_is_fitted(model)
    return model


def _refusal(model: Any, listed_name: str | None) -> str:
    start = f"{type(model).__name__} cannot be exported to ONNX"
    if listed_name is None:
        return f"{start}. export_onnx takes a fitted {', '.join(_EXPORTABLE)}, or a search of one."
    advice = "Export a network or a ridge model"
    if listed_name == "ensemble":
        return (
            f"{start}: an ensemble holds the cascade, a CascadeForestClassifier, and forests have "
            f'no ONNX form. {advice}, such as this one\'s members_["network"].'
        )
    return (
        f'{start}: the model "{listed_name}" is a forest, and forests have no ONNX form. {advice}.'
    )


def _check_target(path: Path) -> None:
    if not path.exists():
        return
    if not path.is_file():
        raise FileExistsError(f"{path} is not a plain file. Name a file, such as model.onnx.")
    with path.open("rb") as file:
        header = file.read(64)
    if header and not _OWN_HEADER.match(header):
        raise FileExistsError(
            f"{path} already exists, and is not an ONNX file from fusiongaf. Name another file."
        )


def _check_packages() -> None:
    missing = [name for name in _PACKAGES if importlib.util.find_spec(name) is None]
    if missing:
        raise ImportError(f'exporting needs {", ".join(missing)}: pip install "fusiongaf[export]"')
