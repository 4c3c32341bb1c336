"""What the tests of export share."""

import json

import numpy as np
import onnx
import onnxruntime


def run_file(file, *inputs):
    """All the outputs of a file, or of its bytes."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    names = [argument.name for argument in session.get_inputs()]
    return session.run(None, dict(zip(names, map(np.asarray, inputs), strict=True)))


def metadata_of(path):
    return {entry.key: json.loads(entry.value) for entry in onnx.load(path).metadata_props}
