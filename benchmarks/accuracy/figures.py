"""The figures of docs/results.md."""

from benchmarks.accuracy.presets import PRESETS
from benchmarks.accuracy.ranks import plot_critical_difference, plot_pairwise
from benchmarks.accuracy.results import Results
from benchmarks.accuracy.tables import PAPER, TWENTY
from benchmarks.common.pages import DOCS

_IMAGES = DOCS / "images"
_DPI = 90

# For each file, a model and those that it is compared with.
_COMPARISONS = {
    "duels-fusion.png": ("Fusion + CNN", ["GADF + CNN", "GASF + CNN", "RP + CNN"]),
    "duels-cascade.png": ("Our cascade", ["TSCF's paper", "gcForest", "TSF", "RSF", "PF", "DrCIF"]),
    "duels-ridge.png": ("Our ridge model", ["MiniROCKET", "MultiRocket-Hydra", "HIVE-COTE 2"]),
}


def draw_all(results: Results) -> None:
    on_twenty = {
        "Our cascade": results.accuracy_by_set("cascade", TWENTY),
        "Our ridge model": results.accuracy_by_set("ridge", TWENTY),
    }
    for source in ("forest", "tsml"):
        for model in results.published_models(source, TWENTY[0]):
            on_twenty[model] = results.published_by_set(source, model, TWENTY)
    on_twenty["TSCF's paper"] = on_twenty.pop("TSCF")

    scores = dict(on_twenty)
    for title, model in PRESETS["fields"].models.items():
        scores[title] = results.accuracy_by_set(model, PAPER)

    for file_name, (model, others) in _COMPARISONS.items():
        pairs = [
            {model: scores[model], other: scores[other]}
            for other in others
            if scores[model].keys() & scores[other].keys()
        ]
        if pairs:
            plot_pairwise(pairs).savefig(_IMAGES / file_name, dpi=_DPI)

    complete = {model: by_set for model, by_set in on_twenty.items() if len(by_set) == len(TWENTY)}
    plot_critical_difference(complete).savefig(_IMAGES / "ranks.png", dpi=_DPI)
