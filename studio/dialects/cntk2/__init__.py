"""The vocabulary of CNTK v2. Every module of this package registers its ops when imported."""

import importlib
import pkgutil

from studio.dialects.cntk2.dialect import DIALECT

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["DIALECT"]
