"""Training: the recipes, the step, the loop behind `fit`, and the faces for Lightning, which loads only for them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
