"""Frees large tables without holding up other threads."""

import threading
from typing import Any

_PORTION = 1000
_LARGE = 10 * _PORTION


def release_gradually(owner: object, size: int) -> None:
    """For `__del__`. Python frees all that a table holds in one step, which stops the window."""
    if size < _LARGE or threading.current_thread() is threading.main_thread():
        return
    attributes = vars(owner)
    for name in list(attributes):
        items: list[Any] = []
        if isinstance(attributes[name], dict):  # it may be shared, so it is not emptied
            items = [*attributes[name], *attributes[name].values()]
        del attributes[name]
        while items:
            del items[-_PORTION:]
