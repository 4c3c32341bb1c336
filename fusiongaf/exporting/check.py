"""Run a file in ONNX Runtime, and compare its answers with the model's."""

from pathlib import Path

import numpy as np
import onnxruntime
import torch

from fusiongaf.exporting.conversion import INPUT
from fusiongaf.exporting.forms import TorchForm

# Where batches start. They are small, to save memory, and have 1, 2 and 3 series.
_BATCH_STARTS = (1, 4, 6, 8, 10)

# A pixel at a tie may flip, so with thresholds this share of the series may differ. A fault
# would show in most of them.
_SHARE_AT_A_TIE = 0.25

_LEAST_PROBABILITY = 1e-30


def check_file(path: Path, form: TorchForm, series: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference from `expected`, which are the model's answers for `series`.

    Raises:
        ValueError: The file does not run, or its answers are not the model's.
    """
    found = _run(path, series)
    if found.shape != expected.shape:
        raise _failure(f"its output has the shape {found.shape}, and not {expected.shape}")
    differences = np.abs(found - expected)
    is_close = differences <= form.tolerance * _unit(form.outputs[0], expected)
    if form.outputs[0] == "probabilities":
        is_close &= _logarithms_agree(found, expected, form.tolerance)
    n_wrong = np.count_nonzero(~is_close.reshape(len(series), -1).all(axis=1))
    n_allowed = _SHARE_AT_A_TIE * len(series) if form.has_thresholds else 0
    if n_wrong > n_allowed or not np.isfinite(found).all():
        raise _failure(
            f"its answers differ from the model's for {n_wrong} of {len(series)} series, "
            f"by up to {differences.max():.2g}"
        )
    return float(differences.max())


def _run(path: Path, series: np.ndarray) -> np.ndarray:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4  # An error is raised too, and once is enough.
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        batches = np.split(series, _BATCH_STARTS)
        return np.concatenate([session.run(None, {INPUT: batch})[0] for batch in batches])
    except Exception as error:  # ONNX Runtime's errors share no narrower type.
        cause = str(error).strip().partition("\n")[0]
        raise _failure(f"ONNX Runtime cannot run it ({cause})") from error


def _unit(output: str, expected: np.ndarray) -> float:
    """What the tolerance is a share of."""
    if output == "probabilities":
        return 1.0
    if output == "features":  # A model on them sees the distances between rows.
        return float(np.linalg.norm(expected, axis=1).mean())
    # Answers that barely vary still differ by their rounding.
    return float(max(np.ptp(expected) / 2, 1e-3 * np.abs(expected).max()))


def _logarithms_agree(found: np.ndarray, expected: np.ndarray, tolerance: float) -> np.ndarray:
    """Near 0 and 1 a probability hides a fault, and its logarithm does not."""
    log_found = np.log(found.clip(min=_LEAST_PROBABILITY))
    log_expected = np.log(expected.clip(min=_LEAST_PROBABILITY))
    return np.abs(log_found - log_expected) <= 10 * tolerance * (1 - log_expected)


def _failure(problem: str) -> ValueError:
    return ValueError(f"the exported model failed its check, so no file was written: {problem}.")
