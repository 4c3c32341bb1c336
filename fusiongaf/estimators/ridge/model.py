"""What the ridge classifier and the ridge regressor share."""

from typing import ClassVar

import numpy as np

from fusiongaf.data import Split
from fusiongaf.estimators.base import RunSummary
from fusiongaf.estimators.features import FeatureModel
from fusiongaf.estimators.ridge.head import FittedHead, Objective, fit_head
from fusiongaf.features.config import PARTS
from fusiongaf.features.precision import full_precision
from fusiongaf.storage import Arrays, Settings, add_prefix, strip_prefix


class RidgeModel(FeatureModel):
    """The frozen features with a linear head, which ridge regression fits."""

    block_weights_: dict[str, float]
    penalty_: float
    validation_: str
    coef_: np.ndarray
    intercept_: np.ndarray

    # What the model file holds besides the extractor. An array is stored without its last "_".
    _stored_settings: ClassVar[tuple[str, ...]] = ("block_weights_", "penalty_", "validation_")
    _stored_arrays: ClassVar[tuple[str, ...]] = ("coef_", "intercept_")

    def run_summary(self) -> RunSummary:
        return RunSummary(
            settings={"image_size": self.image_size_},
            metrics={"block_weights": self.block_weights_},
        )

    def _fit_head(self, split: Split, objective: Objective) -> FittedHead:
        """Set every fitted attribute of this class but `coef_` and `intercept_`."""
        random = self._random()
        runner = self._runner()
        extractor = self._new_extractor(split, random)
        with full_precision(extractor.device):
            head = fit_head(extractor, split, objective, runner, random)
        self.extractor_ = extractor
        self.block_weights_ = {
            block: sum(head.part_weights.get(name, 0.0) for name in PARTS[block])
            for block in extractor.config.blocks
        }
        self.penalty_ = head.penalty
        self.validation_ = head.left_out
        return head

    def _export(self) -> tuple[Settings, Arrays]:
        feature_settings, feature_arrays = super()._export()
        settings = {name: getattr(self, name) for name in self._stored_settings}
        settings["features"] = feature_settings
        arrays = {name.removesuffix("_"): getattr(self, name) for name in self._stored_arrays}
        return settings, arrays | add_prefix("features.", feature_arrays)

    def _restore(self, settings: Settings, arrays: Arrays) -> None:
        super()._restore(settings["features"], strip_prefix("features.", arrays))
        for name in self._stored_settings:
            setattr(self, name, settings[name])
        for name in self._stored_arrays:
            setattr(self, name, arrays[name.removesuffix("_")])
