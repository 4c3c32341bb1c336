"""Write docs/api.md from the signatures and docstrings: python docs/api.py"""

import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_suffix(".md")
SECTIONS = {
    "Transforms": "fuse Fusion FusionTransformer gasf gadf recurrence_plot mtf cross_recurrence_plot "
    "multivariate_recurrence_plot joint_recurrence_plot inverse_gasf",
    "Data": "load Dataset Split data.prepare data.Prepared data.hold_out data.HoldOut data.encode_labels "
    "data.summarize data.two_patterns data.motions data.bearings",
    "Classifiers": "estimators.base.SeriesClassifier FusionClassifier CascadeForestClassifier EnsembleClassifier "
    "ShapeletForestClassifier DrCIFClassifier ProximityForestClassifier SizeSearch load_model",
    "Lightning": "FusionModule FusionDataModule",
    "Figures": "plot_fields plot_gallery report.learning.plot_history report.learning.plot_confusion "
    "report.learning.plot_explanation report.learning.plot_search report.cascade.plot_layers "
    "report.cascade.plot_embedding report.cascade.plot_heat_map report.cascade.plot_importances",
}


def call(name: str, function: Any) -> str:
    parameters = (one for one in inspect.signature(function).parameters.values() if one.name != "self")
    return f"{name}{inspect.Signature([one.replace(annotation=one.empty) for one in parameters])}"


def prose(docstring: str) -> str:
    """Google-style sections become lists."""
    text = re.sub(r"\n {8}", " ", inspect.cleandoc(docstring))
    text = re.sub(r"^(Args|Attributes|Raises):$", r"**\1**\n", text, flags=re.MULTILINE)
    return re.sub(r"^    ([\w, ]+): ", r"- `\1`: ", text, flags=re.MULTILINE)


def members(kind: type) -> Iterator[str]:
    """Those with a docstring of their own. What every classifier has stands under SeriesClassifier alone."""
    owners = [base for base in kind.__mro__ if base.__module__.startswith("fusiongaf")]
    owners = [base for base in owners if base is kind or base.__name__ != "SeriesClassifier"]
    for name, member in {name: member for base in reversed(owners) for name, member in vars(base).items()}.items():
        described = not name.startswith("_") and (inspect.isroutine(member) or isinstance(member, property))
        if described and member.__doc__ and not re.fullmatch(r"set_\w+_request", name):
            title = call(name, function) if inspect.isfunction(function := getattr(kind, name)) else name
            yield f"- `.{title}`: " + textwrap.indent(prose(member.__doc__), "  ").lstrip()


def entry(name: str) -> Iterator[str]:
    found = pkgutil.resolve_name(f"fusiongaf.{name}")
    yield f"### {name.rpartition('.')[2]}"
    signature = textwrap.fill(call(f"fusiongaf.{name}", found), 110, subsequent_indent="    ", break_on_hyphens=False)
    yield f"```text\n{signature}\n```"
    yield prose(found.__doc__)
    if inspect.isclass(found) and (listed := list(members(found))):
        yield "**Methods and properties**"
        yield "\n".join(listed)


def text() -> str:
    parts = [
        "# API reference",
        "`python docs/api.py` writes this page from the source. For the commands, run `fusiongaf COMMAND --help`.",
    ]
    for title, names in SECTIONS.items():
        parts += [
            f"## {title}",
            " · ".join(f"[{name}](#{name.lower()})" for name in re.findall(r"(\w+)(?: |$)", names)),
        ]
        parts += [part for name in names.split() for part in entry(name)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
