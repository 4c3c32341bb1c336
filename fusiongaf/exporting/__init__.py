"""Fitted models as ONNX files, which run with no torch and no fusiongaf."""

from fusiongaf.exporting.export import ExportedFile, export_onnx

__all__ = ["ExportedFile", "export_onnx"]
