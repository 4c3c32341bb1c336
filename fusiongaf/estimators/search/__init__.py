"""The search for the image size."""

from fusiongaf.estimators.search.estimator import SizeSearch

__all__ = ["SizeSearch"]
