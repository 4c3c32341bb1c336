"""Data sets by name: in the FUSIONGAF_DATA folder, in the cache, or downloaded into it."""

import csv
import difflib
import os
import zipfile
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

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
_DOWNLOAD_ERRORS = (OSError, ValueError, zipfile.BadZipFile)


class UnknownSource(FileNotFoundError, ValueError):
    """A word that may be a mistyped path or a mistyped name."""


class Download(NamedTuple):
    url: str
    checksum: str | None
    target: Path


def locate(name: str) -> Path:
    """The file or folder that holds the named set, downloaded if need be."""
    found = _find_in_data_folder(name.lower())
    if found:
        return found
    index = resources.files("fusiongaf.data").joinpath("zenodo_records.csv")
    with index.open(encoding="utf-8") as stream:
        records = {row["name"]: row["record"] for row in csv.DictReader(stream)}
    known = {known.lower(): known for known in (*records, *UCI_URLS, *GENERATED)}
    if name.lower() not in known:
        near = [known[match] for match in difflib.get_close_matches(name.lower(), known)]
        hint = f" Did you mean {' or '.join(near)}?" if near else ""
        problem = f"{name!r} is not a file, a folder or the name of an archive set."
        raise UnknownSource(problem + hint)
    name = known[name.lower()]
    return _fetch(name, records.get(name))


def _find_in_data_folder(name: str) -> Path | None:
    setting = os.environ.get("FUSIONGAF_DATA")
    if not setting:
        return None
    root = Path(setting).expanduser()
    if not root.is_dir():
        raise FileNotFoundError(f"FUSIONGAF_DATA is {setting!r}, which is not a folder.")
    # NAME.npz is not among these: it would be someone's own preparation of the set.
    stems = (name, *_OTHER_NAMES.get(name, ()))
    wanted = [f"{stem}{ending}" for stem in stems for ending in ("", ".zip")]
    wanted += [f"{name}_train{suffix}" for suffix in (".ts", ".tsv", ".arff", ".txt")]
    for pattern in ("*", "*/*", "*/*/*"):
        entries = {entry.name.lower(): entry for entry in sorted(root.glob(pattern), reverse=True)}
        for spelling in wanted:
            if spelling in entries:
                return entries[spelling]
    return None


def _fetch(name: str, record: str | None) -> Path:
    """A set from the cache, or else from its Zenodo record, or else as a zip from its archive."""
    import pooch

    cache = Path(os.environ.get("FUSIONGAF_CACHE") or pooch.os_cache("fusiongaf")).expanduser()
    train = cache / f"{name}_TRAIN.ts"
    test = cache / f"{name}_TEST.ts"
    zipped = cache / f"{name}.zip"
    if train.exists() and test.exists():
        return train
    if zipped.exists():
        return zipped

    failures = []
    if record:
        try:
            for download in _list_record(record, [test, train]):
                _save(download)
            return train
        except _DOWNLOAD_ERRORS as error:
            failures.append(str(error).rstrip("."))
    try:
        _save(Download(UCI_URLS.get(name) or ZIP_URL.format(name=name), None, zipped))
        return zipped
    except _DOWNLOAD_ERRORS as error:
        failures.append(str(error).rstrip("."))
    raise OSError(
        f"could not download {name}: {'; then '.join(failures)}. To work offline, put its zip or "
        "its files in a folder, and name that folder in FUSIONGAF_DATA."
    )


def _list_record(record: str, targets: list[Path]) -> list[Download]:
    """The address and the checksum of each target, from a Zenodo record."""
    import requests

    response = requests.get(RECORD_URL.format(record=record), timeout=_TIMEOUT_SECONDS)
    response.raise_for_status()
    try:
        files = {file["key"]: file for file in response.json()["files"]}
        return [
            Download(files[target.name]["links"]["self"], files[target.name]["checksum"], target)
            for target in targets
        ]
    except (KeyError, TypeError) as error:
        raise ValueError(f"{response.url} does not list {error}") from error


def _save(download: Download) -> None:
    """Pooch moves a download into the cache only once it is whole and checked."""
    import pooch

    name = download.target.name
    store = pooch.Pooch(
        path=download.target.parent,
        base_url="",
        registry={name: download.checksum},
        urls={name: download.url},
        retry_if_failed=RETRIES,
    )
    store.fetch(name, downloader=_download if download.checksum else _download_zip)


def _download(url: str, target: Any, _: Any, check_only: bool | None = None) -> None:
    import pooch

    downloader = pooch.HTTPDownloader(
        progressbar=True, chunk_size=1 << 16, timeout=_TIMEOUT_SECONDS
    )
    downloader(url, target, None)


def _download_zip(url: str, target: Any, _: Any, check_only: bool | None = None) -> None:
    """A zip comes with no checksum, so its members' own are checked."""
    _download(url, target, None)
    if not zipfile.is_zipfile(target):
        raise ValueError(f"{url} sent something other than a whole zip")
    check_size(Path(target), url)
    with zipfile.ZipFile(target) as archive:
        damaged = archive.testzip()
    if damaged:
        raise ValueError(f"{url} sent a zip in which {damaged} is damaged")
