from .datamodule import FusionDataModule as FusionDataModule
from .module import FusionModule as FusionModule
