"""A torch module to the bytes of one ONNX file."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnx
import torch

from fusiongaf.exporting.forms import TorchForm

INPUT = "series"
OPSET = 20

_MAX_BYTES = 2_000_000_000  # A protocol buffer holds up to 2 GiB.


def to_onnx(form: TorchForm, series: np.ndarray, producer: str, metadata: dict[str, str]) -> bytes:
    """The file, with a free batch size and its weights inside. `series` are example inputs."""
    module = form.module
    size = sum(tensor.nbytes for tensor in (*module.parameters(), *module.buffers()))
    if size > _MAX_BYTES:
        raise ValueError(f"the weights take {size / 1e9:.1f} GB, and one ONNX file holds 2 GB.")
    try:
        with _quiet():
            program = torch.onnx.export(
                module.requires_grad_(False),
                (torch.from_numpy(series[:2]),),
                input_names=[INPUT],
                output_names=form.outputs,
                dynamic_shapes=[{0: "batch"}],
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ValueError(f"torch could not convert this model to ONNX: {cause}") from error
    assert program is not None
    file = program.model_proto
    domains = {node.domain for node in file.graph.node} - {"", "ai.onnx"}
    if domains:
        raise ValueError(f"this model needs operators outside standard ONNX, from {min(domains)}.")
    _remove_notes(file.graph)
    file.producer_name = producer
    file.ClearField("producer_version")
    onnx.helper.set_model_props(file, metadata)
    return file.SerializeToString()


def _remove_notes(graph: onnx.GraphProto) -> None:
    """The exporter's notes hold stack traces, with the paths of this machine."""
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        item.ClearField("metadata_props")
        item.ClearField("doc_string")


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the exporter's remarks on its own workings. The check judges the result."""
    loggers = [logging.getLogger(name) for name in ("torch.onnx", "onnxscript", "onnx_ir")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
