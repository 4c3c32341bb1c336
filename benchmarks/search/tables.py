"""The generated tables of docs/search.md."""

from pathlib import Path

from benchmarks.common.pages import DOCS, read_results, rough, table


def _regret() -> str:
    means = read_results("search_speed.regret")["means"]
    rows = []
    for n_trials in (10, 30):
        search = means[f"search_regret_{n_trials}"]
        random = means[f"random_regret_{n_trials}"]
        rows.append([n_trials, f"{search:.4f}", f"{random:.4f}"])
    regrets = table(["Trials", "Mean regret", "Random search's"], rows)
    seconds = rough(means["search_seconds_a_trial"])
    return f"{regrets}\n\nAx and the search's own bookkeeping took {seconds} s a trial."


def _speed() -> str:
    ratio = read_results("search_speed.cpu")["ratio"]
    return f"The search was {rough(ratio)} times as fast."


def tables() -> dict[Path, dict[str, str]]:
    return {DOCS / "search.md": {"regret": _regret(), "race": _speed()}}
