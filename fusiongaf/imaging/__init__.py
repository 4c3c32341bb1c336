"""Series to images. Names load on first use, so that `config` and `fields` need no torch."""

import importlib
import sys

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# In a program that uses torch, importing this package registers the operators, which
# `torch.export.load` needs.
if sys.modules.get("torch") is not None:
    importlib.import_module(f"{__name__}.operator")
