import sys; from fusiongaf.training import trainer; sys.modules[__name__] = trainer  # noqa  # TEMPORARY
