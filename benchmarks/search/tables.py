"""The generated tables of docs/search.md that come from this folder's benchmarks."""

from pathlib import Path

from benchmarks.common.pages import DOCS, read_results, rough, table


def _blocks() -> dict[str, str]:
    means, race = read_results("search_speed.regret")["means"], read_results("search_speed.cpu")
    rows = ([count, *(f"{means[f'{who}_regret_{count}']:.4f}" for who in ("search", "random"))] for count in (10, 30))
    spent = f"Ax and the search's own bookkeeping took {rough(means['search_seconds_a_trial'])} s a trial."
    return {
        "regret": table(["Trials", "Mean regret", "Random search's"], rows) + f"\n\n{spent}",
        "race": f"The search was {rough(race['ratio'])} times as fast.",
    }


def tables() -> dict[Path, dict[str, str]]:
    return {DOCS / "search.md": _blocks()}
