"""The generated tables of docs/anomalies.md."""

from pathlib import Path
from statistics import mean

from benchmarks.common.pages import DOCS, read_results, rough, table

_METHODS = {
    "detector": "`FusionAnomalyDetector`",
    "nearest_neighbour": "Nearest neighbour on the raw series",
    "isolation_forest": "Isolation forest on the raw series",
}
_FEW_SERIES = 19


def _mean_auc(method: str) -> str:
    return f"{mean(row[method] for row in read_results('anomaly.auc')):.3f}"


def _auc_table() -> str:
    results = read_results("anomaly.auc")
    rows = []
    for method, name in _METHODS.items():
        wins = sum(row[method] == max(row[other] for other in _METHODS) for row in results)
        worst = min(results, key=lambda row: row[method])
        rows.append([name, _mean_auc(method), wins, f"{worst[method]:.2f} ({worst['name']})"])
    return table(["Method", "Mean AUC", "Sets where it is best", "Lowest AUC"], rows)


def _alarms_table() -> str:
    rows = []
    for row in read_results("anomaly.alarms")["recordings"]:
        found = [f"{row['found']:.0%}", f"{row['auc']:.3f}"] if "auc" in row else ["", ""]
        start = [row["name"], f"{row['training_series']:,}", row["validation"]]
        rows.append([*start, f"{row['false_alarms']:.1%}", *found])
    header = ["Data", "Training series", "Held out as", "False alarms", "Anomalies found", "AUC"]

    sets = read_results("anomaly.auc")
    rates = [row["false_alarms"] for row in sets]
    few = [row["false_alarms"] for row in sets if row["training_series"] < _FEW_SERIES]
    remark = (
        f"On the twenty archive sets, the mean false-alarm rate is {mean(rates):.1%}, and single "
        f"sets range from {min(rates):.0%} to {max(rates):.0%}. On the {len(few)} sets with fewer "
        f"than {_FEW_SERIES} healthy series, the mean is {mean(few):.1%}. The threshold finds "
        f"{mean(row['found'] for row in sets):.0%} of the anomalies on average."
    )
    return f"{table(header, rows)}\n\n{remark}"


def _faults_table() -> str:
    results = read_results("anomaly.alarms")
    cases = [row for row in (*results["recordings"], *results["archive"]) if "faults" in row]
    rows = []
    for row in cases:
        cells = [f"{fault['found']:.0%} / {fault['named']:.0%}" for fault in row["faults"].values()]
        rows.append([row["name"].partition(",")[0], *cells])
    return table(["Data", *cases[0]["faults"]], rows)


def _speed_table() -> str:
    results = read_results("anomaly.speed")
    columns = {
        "fit_seconds": "`fit`, s",
        "one_ms": "`predict` of one series, ms",
        "batch_ms": "In a batch, ms a series",
        "file_mb": "Model file, MB",
    }
    rows = [
        [f"{row['training_series']:,}", *(rough(row[key]) for key in columns)]
        for row in results["rows"]
    ]
    header = ["Training series", *columns.values()]
    return f"{table(header, rows)}\n\nMeasured on {results['machine']}."


def tables() -> dict[Path, dict[str, str]]:
    blocks = {
        "auc": _auc_table(),
        "alarms": _alarms_table(),
        "faults": _faults_table(),
        "speed": _speed_table(),
    }
    return {DOCS / "anomalies.md": blocks}


def headlines() -> list[str]:
    ours, neighbour, forest = map(_mean_auc, _METHODS)
    return [
        "From healthy series alone, the [anomaly detector](docs/anomalies.md) has a mean AUC of "
        f"{ours} on twenty UCR sets. A nearest neighbour on the raw series has {neighbour}, and an "
        f"isolation forest {forest}."
    ]
