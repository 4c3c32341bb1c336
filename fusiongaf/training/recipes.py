from fusiongaf.checks import check_int as whole  # noqa  # TEMPORARY
from fusiongaf.training.config import ModelConfig as Setup, resolve_config as settle  # noqa  # TEMPORARY
Setup.epochs = Setup.default_epochs  # TEMPORARY
