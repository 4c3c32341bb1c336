"""The generated tables of docs/new-data.md."""

from pathlib import Path
from statistics import mean

from benchmarks.common.pages import DOCS, read_results, rough, table


def _alarms_table() -> str:
    results = read_results("unfamiliar.alarms")
    faults = list(results[0]["found"])
    rows = []
    for group in dict.fromkeys(result["group"] for result in results):
        sets = [result for result in results if result["group"] == group]
        series = sum(result["series"] for result in sets)
        alarms = sum(result["alarms"] for result in sets)
        found = [mean(result["found"][fault] for result in sets) for fault in faults]
        name = f"{group}, {len(sets)} sets" if len(sets) > 1 else group
        false_alarms = f"{alarms} of {series:,} ({alarms / series:.2%})"
        rows.append([name, false_alarms, *(f"{share:.0%}" for share in found)])
    worst = max(result["alarms"] / result["series"] for result in results)
    remark = f"The highest share of false alarms in any one set is {worst:.2%}."
    return table(["Data", "False alarms", *faults], rows) + f"\n\n{remark}"


def _cost_table() -> str:
    results = read_results("unfamiliar.cost")
    rows = [
        [f"`{row['model']}`", row["windows"], rough(row["predict_ms"]), rough(row["check_ms"])]
        for row in results["rows"]
    ]
    header = ["Model", "Windows", "`predict` without the check, ms", "`check_data`, ms"]
    return table(header, rows) + f"\n\nMeasured on {results['machine']}."


def tables() -> dict[Path, dict[str, str]]:
    return {DOCS / "new-data.md": {"alarms": _alarms_table(), "cost": _cost_table()}}
