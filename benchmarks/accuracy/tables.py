"""The generated tables of docs/results.md, and the README's figures of accuracy."""

from collections import Counter
from pathlib import Path
from statistics import fmean

from benchmarks.accuracy.datasets import GROUPS, expand_groups
from benchmarks.accuracy.presets import PRESETS
from benchmarks.accuracy.results import NOT_RUN, Results
from benchmarks.common.pages import DOCS, table

PAGE = DOCS / "results.md"
TWENTY = GROUPS["twenty"]
PAPER = GROUPS["paper"]
NAMED_ENSEMBLE = PRESETS["ensemble-named"].models["With the CNN"]


def overview(results: Results, models: list[str], data: list[str]) -> str:
    """Any models on any data sets, for printing."""
    rows = [[name, *(results.score_cell(model, [name]) for model in models)] for name in data]
    rows.append(["Mean", *(results.score_cell(model, data) for model in models)])
    return table(["Accuracy, %", *models], rows)


def _univariate(results: Results, metric: str) -> str:
    models = PRESETS["fields"].models | PRESETS["networks"].models
    published = results.published_models("fusion", PAPER[0], metric)
    columns = [*([name] for name in PAPER), PAPER]
    rows = []
    for title in dict.fromkeys([*models, *published]):
        if title in published:
            cells = [results.published_cell("fusion", title, data, metric) for data in columns]
            rows.append([title, "paper", *cells])
        if title not in models:
            continue
        model = models[title]
        if results.sets_run(model, PAPER):
            cells = [results.score_cell(model, data, metric) for data in columns]
            rows.append([title, f"**ours**, {results.seeds_cell(model, PAPER)}", *cells])
        else:
            rows.append([title, NOT_RUN, *[""] * len(columns)])
    return table(["Method", "By, seeds", *PAPER, "Mean"], rows)


def _sensors(results: Results, preset_name: str) -> str:
    full = PRESETS[preset_name]
    small = PRESETS[f"{preset_name}-cpu"]
    columns = {}
    for label, preset in {"Ours": full, "Small": small}.items():
        for name in expand_groups(preset.data):
            protocol = name.partition("@")[2]
            heading = f"{label}, by {protocol}" if protocol else label
            columns[heading] = (preset.models, name)

    paper_data = expand_groups(full.data)[:1]
    published = results.published_models("fusion", "HAR", "macro_f1")
    rows = []
    for title in dict.fromkeys([*full.models, *published]):
        row = [title, results.published_cell("fusion", title, paper_data, "macro_f1")]
        for models, name in columns.values():
            row.append(
                results.score_cell(models[title], [name], "macro_f1") if title in models else ""
            )
        if title in small.models:
            row.append(results.seeds_cell(small.models[title], expand_groups(small.data)))
        else:
            row.append("")
        rows.append(row)
    return table(["Method", "Paper", *columns, "Seeds, small"], rows)


def _cascades(results: Results, preset_name: str) -> str:
    rows = []
    for title, model in PRESETS[preset_name].models.items():
        data = results.sets_run(model, TWENTY)
        score = results.score_cell(model, data)
        if data and data != TWENTY:
            score += f" on {len(data)} sets, where TSCF has {results.score_cell('cascade', data)}"
        argument = model.partition(",")[2]
        row = [
            title,
            f"`{argument}`" if argument else "",
            score,
            results.published_cell("forest", title, TWENTY),
            results.score_cell(model, data, "out_of_bag"),
            results.seeds_cell(model, data),
            results.seconds_cell(model, data),
        ]
        rows.append(row)
    return table(["Cascade", "Argument", "Ours", "Paper", "Out of bag", "Seeds", "Seconds"], rows)


def _parameters(results: Results) -> str:
    preset = PRESETS["parameters"]
    data = expand_groups(preset.data)
    sets_run = results.sets_run("cascade", data)
    rows = []
    for title, model in preset.models.items():
        scores = [results.score_cell(model, [name]) for name in data]
        mean = results.score_cell(model, sets_run)
        rows.append([title, *scores, mean, results.seeds_cell(model, data)])
    names = [name.removesuffix("@folds") for name in data]
    return table(["Setting", *names, "Mean", "Seeds"], rows)


def _ensemble(results: Results) -> str:
    """The default ensemble and its members, on the sets where it was run."""
    data = results.sets_run("ensemble", TWENTY)
    models = {
        "CNN": "ensemble/network",
        "Cascade": "ensemble/cascade",
        "Ridge": "ensemble/ridge",
        "**Ensemble**": "ensemble",
    }
    rows = []
    for title, sets in {**{name: [name] for name in data}, "Mean": data}.items():
        scores = [results.score_cell(model, sets) for model in models.values()]
        published = results.published_cell("tsml", "HIVE-COTE 2", sets)
        rows.append([title, *scores, published, results.seconds_cell("ensemble", sets)])
    return table(["Set", *models, "HIVE-COTE 2", "Seconds"], rows)


def _named_ensembles(results: Results) -> str:
    with_rocket = PRESETS["ensemble-named"].models["With the CNN and ROCKET"]
    models = {
        "The CNN alone": f"{NAMED_ENSEMBLE}/network",
        "The cascade alone": "cascade",
        "The CNN and the cascade": NAMED_ENSEMBLE,
        "ROCKET alone, from pyts": f"{with_rocket}/LogisticRegression",
        "The CNN, the cascade and ROCKET as `extra`": with_rocket,
    }
    rows = []
    for title, model in models.items():
        score = results.score_cell(model, TWENTY)
        seeds = results.seeds_cell(model, TWENTY)
        rows.append([title, score, seeds, results.seconds_cell(model, TWENTY)])
    return table(["Model", "Accuracy", "Seeds", "Seconds"], rows)


def _small_networks(results: Results) -> str:
    preset = PRESETS["networks-cpu"]
    data = expand_groups(preset.data)
    columns = [*([name] for name in data), data]
    rows = []
    for title, model in preset.models.items():
        published = [results.published_cell("fusion", title, sets) for sets in columns]
        rows.append([title, "paper", *published])
        rows.append([title, "**ours**", *(results.score_cell(model, sets) for sets in columns)])
    return table(["Method", "By", *data, "Mean"], rows)


def _each_set(results: Results) -> str:
    rows = [
        [
            name,
            results.score_cell("cascade", [name]),
            results.published_cell("forest", "TSCF", [name]),
            results.score_cell("ridge", [name]),
            results.published_cell("tsml", "HIVE-COTE 2", [name]),
        ]
        for name in TWENTY
    ]
    return table(["Set", "Cascade", "Its paper", "Ridge", "HIVE-COTE 2"], rows)


def _long_series(results: Results) -> str:
    preset = PRESETS["long"]
    rows = []
    for name in expand_groups(preset.data):
        source, length = name.split("@")
        views = Counter(row["view"] for row in results.runs[preset.models["auto"], name].values())
        chosen = ", ".join(f"{view} × {count}" for view, count in views.most_common())
        scores = [results.score_cell(model, [name]) for model in preset.models.values()]
        seconds = [results.seconds_cell(model, [name]) for model in preset.models.values()]
        rows.append([source, length, chosen, *scores, *seconds])
    header = ["Set", "Samples", "View and crop × seeds", "Accuracy", "Whole", "Seconds", "Whole"]
    return table(header, rows)


def _shapes(results: Results) -> str:
    preset = PRESETS["shapes"]
    rows = []
    for name in expand_groups(preset.data):
        scores = [results.score_cell(model, [name]) for model in preset.models.values()]
        rows.append([name, *scores, results.published_cell("forest", "TSCF", [name])])
    return table(["Set", *preset.models, "The cascade's paper"], rows)


def blocks(results: Results) -> dict[str, str]:
    return {
        "accuracy": _univariate(results, "accuracy"),
        "macro_f1": _univariate(results, "macro_f1"),
        "har": _sensors(results, "har"),
        "occupancy": _sensors(results, "occupancy"),
        "variants": _cascades(results, "variants"),
        "ablations": _cascades(results, "ablations"),
        "parameters": _parameters(results),
        "small-networks": _small_networks(results),
        "ensemble": _ensemble(results),
        "named-ensembles": _named_ensembles(results),
        "sets": _each_set(results),
        "long": _long_series(results),
        "shapes": _shapes(results),
    }


def tables() -> dict[Path, dict[str, str]]:
    return {PAGE: blocks(Results())}


def headlines() -> list[str]:
    results = Results()
    cascade = results.accuracy("cascade", TWENTY)
    its_paper = fmean(results.published_by_set("forest", "TSCF", TWENTY).values())
    return [
        f"The cascade forest averages {cascade:.3f} on twenty UCR sets, where its paper reports "
        f"{its_paper:.3f}.",
    ]
