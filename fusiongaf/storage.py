"""Settings and arrays to and from the model file, and writes that are whole or not at all."""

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

PathLike: TypeAlias = str | os.PathLike[str]
Settings: TypeAlias = dict[str, Any]
"""None, numbers, text, bytes, and lists, tuples, dicts and small arrays of those. Each comes back as it went in."""
Arrays: TypeAlias = dict[str, np.ndarray]
"""Numeric or boolean."""


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a path beside `path` to write to, and rename it into place if all goes well."""
    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: PathLike, value: Any) -> None:
    """Write plain JSON for people and other programs to read."""
    with replacing(path) as partial:
        partial.write_text(json.dumps(value, indent=2, ensure_ascii=False, default=_plain) + "\n", encoding="utf-8")


def write_model(path: PathLike, settings: Settings, arrays: Mapping[str, np.ndarray]) -> None:
    text = json.dumps(_encode(settings))
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}  # safetensors ignores strides
    metadata = {"fusiongaf_format": str(FORMAT_VERSION), "settings": text, "sha256": fingerprint(text, arrays)}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.numpy.save(arrays, metadata))


def read_model(path: PathLike) -> tuple[Settings, Arrays]:
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"{path}: there is no such model file.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            version = metadata.get("fusiongaf_format", "")
            if not version.isdecimal():
                raise ValueError(f"{path} is not a fusiongaf model, or its header is damaged.")
            if int(version) > FORMAT_VERSION:
                raise ValueError(
                    f"{path} was written by a newer fusiongaf: its format is version {version}, "
                    f"and this one reads up to {FORMAT_VERSION}. Upgrade fusiongaf."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged, or is not a model file: {error}") from error
    text = metadata.get("settings", "")
    if fingerprint(text, arrays) != metadata.get("sha256"):
        raise ValueError(f"{path} is damaged: its contents do not match their checksum.")
    return json.loads(text, object_hook=_decode), arrays


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays whose names begin so, without that beginning."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def fingerprint(text: str, arrays: Mapping[str, np.ndarray]) -> str:
    """The SHA-256 of some text and of arrays' names, types, shapes and values."""
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}:{array.dtype.str}:{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _encode(value: Any) -> Any:
    """What JSON would lose or refuse becomes an object with one key, which begins with $."""
    match value:
        case np.ndarray():
            items = value.astype(np.int64) if value.dtype.kind in "mM" else value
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
            return {"$dict": [_encode(list(item)) for item in value.items()]}
    raise TypeError(f"a model file holds numbers and text, and cannot hold {value!r} of type {type(value).__name__}.")


def _decode(value: dict[str, Any]) -> Any:
    match value:
        case {"$array": [dtype, items]}:
            return np.array(items, dtype)
        case {"$bytes": digits}:
            return bytes.fromhex(digits)
        case {"$tuple": items}:
            return tuple(items)
        case {"$dict": items}:
            return dict(items)
    return value
