"""Network Studio: open, edit, run and export neural networks. The API is in `studio.api`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from studio import surgery as surgery
    from studio.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # On demand, so that the window and the worker start without importing what they do not use.
    if name == "surgery":
        return importlib.import_module("studio.surgery")
    if not name.startswith("_") or name == "__all__":
        api = importlib.import_module("studio.api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'studio' has no attribute {name!r}")
