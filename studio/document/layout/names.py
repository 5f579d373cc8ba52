"""Shortens long layer names so that what tells them apart is left."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import groupby

from studio.graph import LayerId

# A word keeps its number and the separator after it, as in "layer.3/".
_WORD = re.compile(r"[^/_.]+(?:[._]\d+)*[/_.]*|[/_.]+")
_ALWAYS_FITS = 16
_MAX_WORDS = 48


class Names:
    """Counts the words of the names that end alike."""

    def __init__(self) -> None:
        self._long: dict[LayerId, list[str]] = {}
        self._counts: Counter[tuple[str, str]] = Counter()

    def put(self, layer: LayerId, name: str) -> None:
        self.discard(layer)
        if len(name) > _ALWAYS_FITS:
            words = self._long[layer] = _WORD.findall(name)
            self._counts.update([(words[-1], word) for word in set(words)])

    def discard(self, layer: LayerId) -> None:
        if words := self._long.pop(layer, None):
            self._counts.subtract([(words[-1], word) for word in set(words)])

    def shortened(self, name: str, fits: Callable[[str], bool]) -> str:
        """Leaves out the commonest words first, but never the last or the rarest."""
        words = _WORD.findall(name)
        if len(words) > _MAX_WORDS:
            return name
        order = sorted(range(len(words) - 1), key=lambda at: -self._counts[words[-1], words[at]])
        text = name
        for at in order[:-1]:
            if fits(text):
                break
            words[at] = ""
            text = "".join("".join(run) if kept else "…" for kept, run in groupby(words, bool))
        return text
