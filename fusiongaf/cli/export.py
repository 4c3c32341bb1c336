"""`fusiongaf export`: a model to an ONNX file."""


def export() -> None:
    """Write MODEL as an ONNX file."""
    raise NotImplementedError
