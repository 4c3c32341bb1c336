"""Write docs/api.md from the signatures and docstrings: python docs/api.py"""

import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fusiongaf.estimators.registry import MODELS

PAGE = Path(__file__).with_suffix(".md")

# Each name is relative to `fusiongaf`.
SECTIONS = {
    "Transforms": [
        "fuse",
        "Fusion",
        "FusionTransformer",
        "FusionFeatures",
        "gasf",
        "gadf",
        "recurrence_plot",
        "mtf",
        "cross_recurrence_plot",
        "multivariate_recurrence_plot",
        "joint_recurrence_plot",
        "inverse_gasf",
    ],
    "Recurrence quantification": [
        "rqa",
        "estimate_delay",
        "estimate_dimension",
        "analysis.delay.mutual_information",
        "analysis.dimension.false_nearest_neighbors",
        "analysis.series.EmbeddingWarning",
    ],
    "Data": [
        "load",
        "Dataset",
        "Split",
        "data.prepare",
        "data.Prepared",
        "data.hold_out",
        "data.HoldOut",
        "data.make_folds",
        "data.Folds",
        "data.encode_labels",
        "data.summarize",
        "data.describe_roles",
        "data.source_rows",
        "data.two_patterns",
        "data.motions",
        "data.bearings",
    ],
    "Models": [
        *(entry.class_name for entry in MODELS),
        "SizeSearch",
        "load_model",
        "estimators.anomaly.diagnosis.Diagnosis",
    ],
    "What every model has": [
        "estimators.base.SeriesModel",
        "estimators.base.SeriesClassifier",
        "estimators.base.SeriesRegressor",
        "estimators.base.RunSummary",
        "estimators.unfamiliar.DataCheck",
        "UnfamiliarDataWarning",
        "estimators.registry.ModelEntry",
        "estimators.registry.make_model",
    ],
    "Export": ["export_onnx", "exporting.ExportedFile"],
    "Lightning": ["FusionModule", "FusionDataModule"],
    "Figures": [
        "plot_fields",
        "plot_gallery",
        "report.learning.plot_history",
        "report.learning.plot_confusion",
        "report.learning.plot_explanation",
        "report.learning.plot_search",
        "report.anomalies.plot_scores",
        "report.embedding.plot_delay",
        "report.embedding.plot_dimension",
        "report.cascade.plot_layers",
        "report.cascade.plot_embedding",
        "report.cascade.plot_heat_map",
        "report.cascade.plot_importances",
    ],
}

# Their methods are listed once, and not again under each model.
BASE_CLASSES = ("SeriesModel", "SeriesClassifier")


def short_name(name: str) -> str:
    return name.rpartition(".")[2]


def format_signature(name: str, function: Any) -> str:
    """The call without `self` and without type annotations."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def wrapped_signature(name: str, target: Any) -> str:
    return textwrap.fill(
        format_signature(f"fusiongaf.{name}", target),
        width=110,
        subsequent_indent="    ",
        break_on_hyphens=False,
    )


def format_docstring(docstring: str) -> str:
    """Markdown in which the Google-style sections are lists."""
    text = inspect.cleandoc(docstring)
    text = re.sub(r"\n {8}", " ", text)  # Join each item's continuation lines.
    text = re.sub(r"^(Args|Attributes|Raises):$", r"**\1**\n", text, flags=re.MULTILINE)
    return re.sub(r"^    ([\w, ]+): ", r"- `\1`: ", text, flags=re.MULTILINE)


def documented_members(cls: type) -> dict[str, Any]:
    """The public methods and properties that our own code gives the class, with a docstring."""
    members: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        is_listed_elsewhere = base is not cls and base.__name__ in BASE_CLASSES
        if base.__module__.startswith("fusiongaf") and not is_listed_elsewhere:
            members |= vars(base)

    documented = {}
    for name, member in members.items():
        # scikit-learn adds methods such as set_fit_request to every estimator.
        if name.startswith("_") or re.fullmatch(r"set_\w+_request", name):
            continue
        if (inspect.isroutine(member) or isinstance(member, property)) and member.__doc__:
            documented[name] = member
    return documented


def render_member(cls: type, name: str, docstring: str) -> str:
    attribute = getattr(cls, name)
    is_method = inspect.isfunction(attribute) or inspect.ismethod(attribute)
    title = format_signature(name, attribute) if is_method else name
    description = textwrap.indent(format_docstring(docstring), "  ").lstrip()
    return f"- `.{title}`: {description}"


def render_entry(name: str) -> Iterator[str]:
    """The paragraphs for one function or class."""
    target = pkgutil.resolve_name(f"fusiongaf.{name}")
    yield f"### {short_name(name)}"
    if not (inspect.isclass(target) and issubclass(target, Warning)):
        yield f"```text\n{wrapped_signature(name, target)}\n```"
    yield format_docstring(target.__doc__)

    members = documented_members(target) if inspect.isclass(target) else {}
    if members:
        yield "**Methods and properties**"
        yield "\n".join(render_member(target, key, value.__doc__) for key, value in members.items())


def render_page() -> str:
    paragraphs = [
        "# API reference",
        "`python docs/api.py` writes this page from the source. "
        "For the commands, run `fusiongaf COMMAND --help`.",
    ]
    for title, names in SECTIONS.items():
        links = [f"[{short_name(name)}](#{short_name(name).lower()})" for name in names]
        paragraphs.append(f"## {title}")
        paragraphs.append(" · ".join(links))
        for name in names:
            paragraphs.extend(render_entry(name))
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render_page(), encoding="utf-8")
