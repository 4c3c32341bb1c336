"""From the results file and the published figures to the tables and plots of docs/results.md."""

import csv
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

from benchmarks.accuracy.plans import PRESETS, sets
from benchmarks.accuracy.ranks import plot_critical_difference, plot_duels
from benchmarks.common import pages

PAGE, PUBLISHED = pages.DOCS / "results.md", Path(__file__).parents[1] / "results" / "published.csv"
TWENTY, PAPER = sets(["twenty"]), sets(["paper"])
NOT_RUN = "not run"


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _percent(value: float) -> str:
    return f"{100 * value:.1f}"


class Results:
    def __init__(self, path: Path) -> None:
        self.runs: dict[tuple[str, str], dict[str, dict[str, str]]] = defaultdict(dict)
        for row in _rows(path):
            self.runs[row["model"], row["data"]][row["seed"]] = row
        self.published = {
            (r["source"], r["model"], r["data"], r["metric"]): float(r["value"]) for r in _rows(PUBLISHED)
        }

    def by_seed(self, model: str, data: list[str], metric: str = "accuracy") -> list[float]:
        """The mean over `data`, for each seed that has all of it."""
        runs = [{seed: row[metric] for seed, row in self.runs[model, name].items() if row[metric]} for name in data]
        seeds = set.intersection(*map(set, runs)) if runs else set()
        return [fmean(float(run[seed]) for run in runs) for seed in sorted(seeds)]

    def ours(self, model: str, data: list[str], metric: str = "accuracy") -> str:
        """In percent: the mean over seeds ± half their range."""
        if not (means := self.by_seed(model, data, metric)):
            return NOT_RUN
        return _percent(fmean(means)) + (f" ± {_percent((max(means) - min(means)) / 2)}" if len(means) > 1 else "")

    def seeds(self, model: str, data: list[str]) -> str:
        counts = sorted({len(self.runs[model, name]) for name in data} - {0}) or [0]
        return f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])

    def seconds(self, model: str, data: list[str]) -> str:
        """Of the processor, to fit and predict all of `data` once."""
        spent = self.by_seed(model, data, "cpu_seconds")
        return f"{fmean(spent) * len(data):.0f}" if spent else ""

    def theirs(self, source: str, model: str, data: list[str], metric: str = "accuracy") -> str:
        values = [self.published.get((source, model, name, metric)) for name in data]
        return "" if None in values else _percent(fmean(values))

    def quoted(self, source: str, data: str, metric: str = "accuracy") -> list[str]:
        return [key[1] for key in self.published if (key[0], *key[2:]) == (source, data, metric)]

    def scores(self, model: str, data: list[str], source: str | None = None) -> dict[str, float]:
        if source:
            return {name: self.published[source, model, name, "accuracy"] for name in data}
        return {name: fmean(means) for name in data if (means := self.by_seed(model, [name]))}


def overview(path: Path, models: list[str], data: list[str]) -> str:
    results = Results(path)
    parts = {name: [name] for name in data} | {"Mean": data}
    rows = ([title, *(results.ours(model, part) for model in models)] for title, part in parts.items())
    return pages.table(["Accuracy, %", *models], rows)


def _univariate(results: Results, metric: str) -> str:
    models, parts = PRESETS["fields"].models | PRESETS["networks"].models, [*([name] for name in PAPER), PAPER]
    rows = []
    for title in dict.fromkeys([*models, *results.quoted("fusion", PAPER[0], metric)]):
        if results.theirs("fusion", title, PAPER, metric):
            rows.append([title, "paper", *(results.theirs("fusion", title, part, metric) for part in parts)])
        if title in models:
            seeds = results.seeds(models[title], PAPER)
            cells = [results.ours(models[title], part, metric) if seeds != "0" else "" for part in parts]
            rows.append([title, NOT_RUN if seeds == "0" else f"**ours**, {seeds}", *cells])
    return pages.table(["Method", "By, seeds", *PAPER, "Mean"], rows)


def _sensors(results: Results, preset: str) -> str:
    full, small = PRESETS[preset], PRESETS[f"{preset}-cpu"]
    data, quoted = sets(full.data), results.quoted("fusion", "HAR", "macro_f1")
    columns = [(plan, name) for plan in (full, small) for name in sets(plan.data)]
    rows = [
        [
            title,
            results.theirs("fusion", title, data[:1], "macro_f1"),
            *(
                results.ours(plan.models[title], [name], "macro_f1") if title in plan.models else ""
                for plan, name in columns
            ),
            results.seeds(small.models.get(title, ""), sets(small.data)) if title in small.models else "",
        ]
        for title in dict.fromkeys([*full.models, *quoted])
    ]
    titles = [
        ("Ours" if plan is full else "Small") + name.replace("RoomOccupancy@", ", by ") * ("@" in name)
        for plan, name in columns
    ]
    return pages.table(["Method", "Paper", *titles, "Seeds, small"], rows)


def _forests(results: Results, preset: str) -> str:
    rows = []
    for title, model in PRESETS[preset].models.items():
        data = [name for name in TWENTY if results.runs[model, name]]
        score = results.ours(model, data)
        if data and data != TWENTY:
            score += f" on {len(data)} sets, where TSCF has {results.ours('cascade', data)}"
        argument, paper = f"`{model.partition(',')[2]}`" * ("," in model), results.theirs("forest", title, TWENTY)
        others = results.ours(model, data, "out_of_bag"), results.seeds(model, data), results.seconds(model, data)
        rows.append([title, argument, score, paper, *others])
    return pages.table(["Cascade", "Argument", "Ours", "Paper", "Out of bag", "Seeds", "Seconds"], rows)


def _parameters(results: Results) -> str:
    data = sets(PRESETS["parameters"].data)
    run = [name for name in data if results.runs["cascade", name]]
    rows = [
        [title, *(results.ours(model, [name]) for name in data), results.ours(model, run), results.seeds(model, data)]
        for title, model in PRESETS["parameters"].models.items()
    ]
    return pages.table(["Setting", *(name.removesuffix("@folds") for name in data), "Mean", "Seeds"], rows)


def _ensemble(results: Results) -> str:
    plain, wider = PRESETS["ensemble-cpu"].models.values()
    models = {"The CNN alone": f"{plain}/network", "The cascade alone": "cascade", "**The ensemble**": plain}
    models |= {"ROCKET alone, from pyts": f"{wider}/LogisticRegression", "The ensemble with ROCKET as `extra`": wider}
    models |= {"The ensemble with DenseNet121, as on a GPU": PRESETS["ensemble"].models["With DenseNet121"]}
    rows = [
        [title, results.ours(model, TWENTY), results.seeds(model, TWENTY), results.seconds(model, TWENTY)]
        for title, model in models.items()
    ]
    rows += [
        [f"{name}, published", results.theirs("tsml", name, TWENTY), "", ""]
        for name in results.quoted("tsml", TWENTY[0])
    ]
    return pages.table(["Model", "Accuracy", "Seeds", "Seconds"], rows)


def _each_set(results: Results) -> str:
    plain = PRESETS["ensemble-cpu"].models["With the CNN"]
    rows = [
        [
            *(name, results.ours("cascade", [name]), results.theirs("forest", "TSCF", [name])),
            *(results.ours(model, [name]) for model in (f"{plain}/network", plain)),
            results.theirs("tsml", "HIVE-COTE 2", [name]),
        ]
        for name in TWENTY
    ]
    return pages.table(["Set", "Cascade", "Its paper", "CNN", "Ensemble", "HIVE-COTE 2"], rows)


def _long(results: Results) -> str:
    rows = []
    for name in sets(PRESETS["long"].data):
        views = Counter(row["view"] for row in results.runs["cnn", name].values())
        cells = [cell(model, [name]) for cell in (results.ours, results.seconds) for model in ("cnn", "cnn,view=whole")]
        rows.append([*name.split("@"), ", ".join(f"{view} × {count}" for view, count in views.most_common()), *cells])
    return pages.table(["Set", "Samples", "View and crop × seeds", "Accuracy", "Whole", "Seconds", "Whole"], rows)


def _shapes(results: Results) -> str:
    models, data = PRESETS["shapes"].models, sets(PRESETS["shapes"].data)
    rows = (
        [name, *(results.ours(model, [name]) for model in models.values()), results.theirs("forest", "TSCF", [name])]
        for name in data
    )
    return pages.table(["Set", *models, "The cascade's paper"], rows)


def blocks(path: Path) -> dict[str, str]:
    results = Results(path)
    return {
        **{metric: _univariate(results, metric) for metric in ("accuracy", "macro_f1")},
        **{preset: _sensors(results, preset) for preset in ("har", "occupancy")},
        **{preset: _forests(results, preset) for preset in ("variants", "ablations")},
        **{"parameters": _parameters(results), "ensemble": _ensemble(results), "sets": _each_set(results)},
        **{"long": _long(results), "shapes": _shapes(results)},
    }


def publish(path: Path) -> None:
    pages.publish(PAGE, blocks(path))
    results, fields = Results(path), PRESETS["fields"].models
    ours = {"Our cascade": results.scores("cascade", TWENTY)}
    ours["Our ensemble"] = results.scores(PRESETS["ensemble-cpu"].models["With the CNN"], TWENTY)
    theirs = {
        name: results.scores(name, TWENTY, source)
        for source in ("forest", "tsml")
        for name in results.quoted(source, TWENTY[0])
    }
    theirs["TSCF's paper"] = theirs.pop("TSCF")
    scores = ours | theirs | {title: results.scores(model, PAPER) for title, model in fields.items()}
    duels = {
        "fusion": [("Fusion + CNN", f"{field} + CNN") for field in ("GADF", "GASF", "RP")],
        "cascade": [("Our cascade", rival) for rival in ("TSCF's paper", "gcForest", "TSF", "RSF", "PF", "DrCIF")],
        "ensemble": [("Our ensemble", rival) for rival in ("Our cascade", "InceptionTime", "HIVE-COTE 2")],
    }
    for name, pairs in duels.items():
        if ready := [
            {model: scores[model] for model in pair}
            for pair in pairs
            if scores[pair[0]].keys() & scores[pair[1]].keys()
        ]:
            plot_duels(ready).savefig(pages.DOCS / "images" / f"duels-{name}.png", dpi=90)
    complete = {name: own for name, own in (ours | theirs).items() if len(own) == len(TWENTY)}
    plot_critical_difference(complete).savefig(pages.DOCS / "images" / "ranks.png", dpi=90)


def tables() -> dict[Path, dict[str, str]]:
    return {PAGE: blocks(pages.RESULTS / "accuracy.csv")}
