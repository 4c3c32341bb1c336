"""The model file, digests of settings and data, and atomic writes. This module knows no model."""

import dataclasses
import errno
import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy

FORMAT_VERSION = 1

LOCK_FILE = ".fusiongaf.lock"
"""It lies in a folder while a command writes there."""

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

PathLike: TypeAlias = str | os.PathLike[str]
Settings: TypeAlias = dict[str, Any]
"""None, numbers, text, bytes, and lists, tuples, dicts and small arrays of those."""
Arrays: TypeAlias = dict[str, np.ndarray]
"""Numeric or boolean arrays, by name."""


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Make an error from the operating system name `path`, and not a temporary file or nothing."""
    try:
        yield
    except OSError as error:
        if error.strerror is None:  # it is one of ours, with a message of its own
            raise
        message = f"could not write {path}: {error.strerror.lower()}."
        if error.errno in _NO_ROOM:
            message += " Nothing that was saved before is lost. Make room on the disk, and retry."
        named = type(error)(message)
        named.errno = error.errno
        raise named from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it into place if the block succeeds."""
    target = Path(path).expanduser().resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    with writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def write_json(path: PathLike, value: Any) -> None:
    """Write plain JSON for people and other programs to read."""
    text = json.dumps(value, indent=2, ensure_ascii=False, default=_as_plain_json)
    with replacing(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def write_model(path: PathLike, settings: Settings, arrays: Mapping[str, np.ndarray]) -> None:
    """Write one safetensors file, with the settings and a checksum in its metadata."""
    text = json.dumps(_encode(settings))
    # safetensors ignores strides, so it would scramble a transposed array.
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    metadata = {
        "fusiongaf_format": str(FORMAT_VERSION),
        "settings": text,
        "sha256": fingerprint(text, contiguous),
    }
    with replacing(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(contiguous, metadata))


def read_model(path: PathLike) -> tuple[Settings, Arrays]:
    """The settings and arrays of a model file, as they were given to `write_model`."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"{path}: there is no such model file.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            _check_format(path, metadata.get("fusiongaf_format", ""))
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged, or is not a model file: {error}") from error
    text = metadata.get("settings", "")
    if fingerprint(text, arrays) != metadata.get("sha256"):
        raise ValueError(f"{path} is damaged: its contents do not match their checksum.")
    return json.loads(text, object_hook=_decode), arrays


def add_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """The arrays with `prefix` before each name."""
    return {prefix + name: array for name, array in arrays.items()}


def strip_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """The arrays whose names start with `prefix`, under the rest of their names."""
    names = [name for name in arrays if name.startswith(prefix)]
    return {name.removeprefix(prefix): arrays[name] for name in names}


def fingerprint(text: str, arrays: Mapping[str, np.ndarray]) -> str:
    """The SHA-256 of some text and of arrays' names, types, shapes and values."""
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}:{array.dtype.str}:{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def settings_digest(settings: Any, defaults: Mapping[str, Any] | None = None) -> str:
    """A digest by which unfinished work knows its settings, in this version and in later ones.

    `settings` is a mapping or a dataclass. Entries that equal their value in `defaults` are left
    out, and so are a dataclass's fields at their defaults, at any depth. A new option therefore
    changes no digest until it is used. Class names and the order of entries do not count, a list
    equals a tuple, and 10 equals 10.0.
    """
    entries = _without_defaults(_canonical(settings), _canonical(defaults or {}))
    return fingerprint(json.dumps(entries, sort_keys=True), {})


def _without_defaults(entries: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in entries.items()
        if name not in defaults or value != defaults[name]
    }


def _canonical(value: Any) -> Any:
    """One JSON value for all the ways to spell the same setting."""
    if dataclasses.is_dataclass(value):
        entries = {}
        defaults = {}
        for field in dataclasses.fields(value):
            entries[field.name] = getattr(value, field.name)
            if field.default is not dataclasses.MISSING:
                defaults[field.name] = field.default
            elif field.default_factory is not dataclasses.MISSING:
                defaults[field.name] = field.default_factory()
        return _without_defaults(_canonical(entries), _canonical(defaults))
    match value:
        case np.ndarray() | np.generic():
            return _canonical(value.tolist())
        case float() if value.is_integer():
            return int(value)
        case list() | tuple():
            return [_canonical(item) for item in value]
        case Mapping():
            return {repr(_canonical(key)): _canonical(item) for key, item in value.items()}
    return _encode(value)


def _check_format(path: Path, version: str) -> None:
    if not version.isdecimal():
        raise ValueError(f"{path} is not a fusiongaf model, or its header is damaged.")
    if int(version) > FORMAT_VERSION:
        raise ValueError(
            f"{path} was written by a newer fusiongaf: its format is version {version}, "
            f"and this one reads up to {FORMAT_VERSION}. Upgrade fusiongaf."
        )


def _as_plain_json(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _encode(value: Any) -> Any:
    """What JSON would lose or refuse becomes an object with one key, which starts with $."""
    match value:
        case np.ndarray():
            is_time = value.dtype.kind in "mM"
            items = value.astype(np.int64) if is_time else value
            return {"$array": [value.dtype.str, _encode(items.tolist())]}
        case np.generic():
            return _encode(value.item())
        case None | int() | float() | str():
            return value
        case os.PathLike():
            return os.fspath(value)
        case bytes():
            return {"$bytes": value.hex()}
        case list():
            return [_encode(item) for item in value]
        case tuple():
            return {"$tuple": _encode(list(value))}
        case Mapping() if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encode(item) for key, item in value.items()}
        case Mapping():
            return {"$dict": [_encode(list(pair)) for pair in value.items()]}
    raise TypeError(
        "a model file holds numbers and text, "
        f"and cannot hold {value!r} of type {type(value).__name__}."
    )


def _decode(value: dict[str, Any]) -> Any:
    """Undo `_encode` for one JSON object."""
    match value:
        case {"$array": [dtype, items]}:
            return np.array(items, dtype)
        case {"$bytes": digits}:
            return bytes.fromhex(digits)
        case {"$tuple": items}:
            return tuple(items)
        case {"$dict": pairs}:
            return dict(pairs)
    return value
