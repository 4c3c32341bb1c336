"""Zips are read in place and never unpacked, so no member can write anywhere."""

import io
import zipfile
from pathlib import Path
from typing import IO

from fusiongaf.data.errors import fault
from fusiongaf.data.options import File

LIMIT_BYTES = 4 << 30


def open_zip(file: File) -> zipfile.Path:
    """The top folder of a zip, which may itself be in a zip."""
    source = file if isinstance(file, Path) else io.BytesIO(file.read_bytes())
    check_size(source, file)
    archive = zipfile.ZipFile(source)
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise fault(file, None, "the zip has a password. Unpack it, and load the folder.")
    for name in archive.namelist():
        if name.startswith("/") or "//" in name or ".." in name.split("/"):
            raise fault(file, None, f"the zip's member {name!r} points outside it.")
    archive.filename = str(file)
    return zipfile.Path(archive)


def reopen(path: str) -> File:
    """The file whose `str` is `path`, which may lead into a zip."""
    file: File = Path()
    for part in Path(path).parts:
        if file.suffix.lower() == ".zip" and not file.is_dir():
            file = open_zip(file)
        file = file / part
    return file


def check_size(source: Path | IO[bytes], name: object) -> None:
    """Refuse a zip that would unpack past the limit. Workbooks and .npz files are zips too.

    The sizes that the members declare can be trusted, since zipfile reads no more than those.
    """
    if not zipfile.is_zipfile(source):
        return
    with zipfile.ZipFile(source) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > LIMIT_BYTES:
        raise fault(
            name,
            None,
            f"would unpack to {size / 2**30:.1f} GiB, past the limit of {LIMIT_BYTES / 2**30:g} "
            "GiB. If you trust it, unpack it yourself and load what it holds.",
        )
