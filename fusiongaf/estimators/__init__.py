"""The scikit-learn estimators, the list of models, and the size search."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["base", "registry"])
