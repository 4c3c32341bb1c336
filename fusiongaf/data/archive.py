"""Data sets by name: in the FUSIONGAF_DATA folder, in the cache, or downloaded into it."""

import csv
import difflib
import os
import zipfile
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

from fusiongaf.data.generated import GENERATED
from fusiongaf.data.zips import check_size

RECORD_URL = "https://zenodo.org/api/records/{record}"
ZIP_URL = "https://timeseriesclassification.com/aeon-toolkit/{name}.zip"
UCI_URLS = {
    "HAR": "https://archive.ics.uci.edu/static/public/240/human+activity+recognition+using+smartphones.zip",
    "RoomOccupancy": "https://archive.ics.uci.edu/static/public/864/room+occupancy+estimation.zip",
}
_OTHER_NAMES = {
    "har": ("uci har dataset", "human+activity+recognition+using+smartphones"),
    "roomoccupancy": ("occupancy_estimation.csv", "room+occupancy+estimation"),
}
RETRIES = 1
_TIMEOUT_SECONDS = 30


def locate(name: str) -> Path:
    """The file or folder that holds the named set, downloaded if need be."""
    if found := _in_data_folder(name.lower()):
        return found
    with (
        resources.files("fusiongaf.data")
        .joinpath("zenodo_records.csv")
        .open(encoding="utf-8") as stream
    ):
        records = {row["name"]: row["record"] for row in csv.DictReader(stream)}
    known = {known.lower(): known for known in (*records, *UCI_URLS, *GENERATED)}
    if name.lower() not in known:
        near = [known[match] for match in difflib.get_close_matches(name.lower(), known)]
        hint = f" Did you mean {' or '.join(near)}?" if near else ""
        raise UnknownSource(
            f"{name!r} is not a file, a folder or the name of an archive set.{hint}"
        )
    name = known[name.lower()]
    return _fetch(name, records.get(name))


class UnknownSource(FileNotFoundError, ValueError):
    """A word that may be a mistyped path or a mistyped name."""


def _in_data_folder(name: str) -> Path | None:
    if not (setting := os.environ.get("FUSIONGAF_DATA")):
        return None
    root = Path(setting).expanduser()
    if not root.is_dir():
        raise FileNotFoundError(f"FUSIONGAF_DATA is {setting!r}, which is not a folder.")
    names = (name, *_OTHER_NAMES.get(name, ()))
    # NAME.npz is not among these: an array under an archive set's name is someone's own preparation of it.
    wanted = [f"{stem}{ending}" for stem in names for ending in ("", ".zip")]
    wanted += [f"{name}_train{suffix}" for suffix in (".ts", ".tsv", ".arff", ".txt")]
    for pattern in ("*", "*/*", "*/*/*"):
        entries = {entry.name.lower(): entry for entry in sorted(root.glob(pattern), reverse=True)}
        if found := next((entries[spelling] for spelling in wanted if spelling in entries), None):
            return found
    return None


def _fetch(name: str, record: str | None) -> Path:
    import pooch

    cache = Path(os.environ.get("FUSIONGAF_CACHE") or pooch.os_cache("fusiongaf")).expanduser()
    train, test, zipped = (
        cache / f"{name}_TRAIN.ts",
        cache / f"{name}_TEST.ts",
        cache / f"{name}.zip",
    )
    if train.exists() and test.exists():
        return train
    if zipped.exists():
        return zipped
    failures = []
    for downloads, result in (
        *([(_listed(record, [test, train]), train)] if record else []),
        ([(UCI_URLS.get(name) or ZIP_URL.format(name=name), None, zipped)], zipped),
    ):
        try:
            for url, checksum, target in downloads:
                # Pooch moves a download into the cache only once it is whole and checked.
                store = pooch.Pooch(
                    cache, "", {target.name: checksum}, {target.name: url}, retry_if_failed=RETRIES
                )
                store.fetch(target.name, downloader=_download if checksum else _download_zip)
            return result
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            failures.append(str(error).rstrip("."))
    raise OSError(
        f"could not download {name}: {'; then '.join(failures)}. "
        "To work offline, put its zip or its files in a folder, and name that folder in FUSIONGAF_DATA."
    )


def _listed(record: str, targets: list[Path]) -> Iterator[tuple[str, str | None, Path]]:
    """The address and checksum of each target, from a Zenodo record."""
    import requests

    response = requests.get(RECORD_URL.format(record=record), timeout=_TIMEOUT_SECONDS)
    response.raise_for_status()
    try:
        files = {
            file["key"]: (file["links"]["self"], file["checksum"])
            for file in response.json()["files"]
        }
        yield from [(*files[target.name], target) for target in targets]
    except (KeyError, TypeError) as error:
        raise ValueError(f"{response.url} does not list {error}") from error


def _download(url: str, target: Any, _: Any, check_only: bool | None = None) -> None:
    import pooch

    pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 16, timeout=_TIMEOUT_SECONDS)(
        url, target, None
    )


def _download_zip(url: str, target: Any, _: Any, check_only: bool | None = None) -> None:
    """A zip comes with no checksum, so its members' own are checked."""
    _download(url, target, None)
    if not zipfile.is_zipfile(target):
        raise ValueError(f"{url} sent something other than a whole zip")
    check_size(Path(target), url)
    with zipfile.ZipFile(target) as archive:
        if damaged := archive.testzip():
            raise ValueError(f"{url} sent a zip in which {damaged} is damaged")
