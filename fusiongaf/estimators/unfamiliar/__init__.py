"""The check of new series against a summary of the training series. It needs no fitted model."""

from fusiongaf.estimators.unfamiliar.check import (
    DataCheck,
    UnfamiliarDataWarning,
    check_data,
    is_check_skipped,
    skip_data_check,
)
from fusiongaf.estimators.unfamiliar.gaps import fill_blank_channels, without_long_gaps
from fusiongaf.estimators.unfamiliar.summary import ChannelSummary

__all__ = [
    "ChannelSummary",
    "DataCheck",
    "UnfamiliarDataWarning",
    "check_data",
    "fill_blank_channels",
    "is_check_skipped",
    "skip_data_check",
    "without_long_gaps",
]
