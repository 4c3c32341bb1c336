"""What a program that runs the file needs to know of the model."""

import json
from typing import Any

import numpy as np


def describe_model(model: Any, length: int) -> dict[str, str]:
    """The file's metadata. Each value is JSON, and is null where the model does not have it."""
    options = model.load_options_
    roles = options.get("roles", {})
    rate, rate_unit = _rate(options, model.interval_)
    facts = {
        "model": type(model).__name__,
        "classes": getattr(model, "classes_", None),
        "target": roles.get("target"),
        "threshold": getattr(model, "offset_", None),
        "channels": model.channels_,
        "window": length,
        "step": options.get("step"),
        "rate": rate,
        "rate_unit": rate_unit,
    }
    return {
        name: json.dumps(value, ensure_ascii=False, default=_as_json)
        for name, value in facts.items()
    }


def _rate(options: dict[str, Any], interval: float | None) -> tuple[float | None, str | None]:
    """The training recording's samples in a unit of time, and that unit."""
    if options.get("rate"):
        return options["rate"], "per second"
    if not interval:
        return None, None
    seconds = options.get("roles", {}).get("interval_unit")
    rate = float(f"{1 / (interval * (seconds or 1)):.6g}")
    return rate, "per second" if seconds else "per unit of the time column"


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return (value.astype(str) if value.dtype.kind in "mM" else value).tolist()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)
