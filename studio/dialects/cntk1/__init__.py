"""The vocabulary of CNTK v1. Every module of this package registers its ops when imported."""

import importlib
import pkgutil

from studio.dialects.cntk1.dialect import DIALECT

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["DIALECT"]
