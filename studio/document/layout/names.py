"""Shortens long layer names so that what tells them apart is left."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import groupby
from typing import TypeAlias

from studio.graph import LayerId

Elide: TypeAlias = Callable[[str, float], str]  # cuts a text down to the room that there is

# A word keeps its number and the separators after it, as in "layer.3/".
_WORD = re.compile(r"[^/_.]+(?:[._]\d+)*[/_.]*|[/_.]+")
_ALWAYS_FITS = 16
_ENDING = 6
_MAX_WORDS = 48
_MAX_COMPARED = 128  # more names than this could not be shortened within a frame


class _Family:
    """The names that end alike."""

    def __init__(self) -> None:
        self.names: dict[LayerId, str] = {}
        self.words: Counter[str] = Counter()
        self.shown: dict[tuple[float, Elide], dict[LayerId, str]] = {}

    def shorten(self, name: str, room: float, elide: Elide, mark: str = "") -> str:
        """Leaves out the commonest words first, but never the last or the rarest."""
        words = _WORD.findall(name)
        order = sorted(range(len(words) - 1), key=lambda at: -self.words[words[at]])
        text = name + mark
        for at in order[:-1] if len(words) <= _MAX_WORDS else ():
            if elide(text, room) == text:
                break
            words[at] = ""
            runs = ("".join(run) if kept else "…" for kept, run in groupby(words, bool))
            text = "".join(runs) + mark
        return elide(text, room)

    def shorten_all(self, room: float, elide: Elide) -> dict[LayerId, str]:
        """Those that come out alike even so are numbered."""
        texts = {key: self.shorten(name, room, elide) for key, name in sorted(self.names.items())}
        total, seen = Counter(texts.values()), Counter[str]()
        for key, text in texts.items():
            if total[text] > 1 and text != self.names[key]:
                seen[text] += 1
                texts[key] = self.shorten(self.names[key], room, elide, f" #{seen[text]}")
        return texts


class Names:
    def __init__(self) -> None:
        self._by_ending: defaultdict[str, _Family] = defaultdict(_Family)
        self._family_of: dict[LayerId, _Family] = {}

    def put(self, layer: LayerId, name: str) -> None:
        self.discard(layer)
        if len(name) > _ALWAYS_FITS:
            words = _WORD.findall(name)
            family = self._family_of[layer] = self._by_ending[words[-1][-_ENDING:]]
            family.names[layer] = name
            family.words.update(set(words))
            family.shown.clear()

    def discard(self, layer: LayerId) -> None:
        if family := self._family_of.pop(layer, None):
            family.words.subtract(set(_WORD.findall(family.names.pop(layer))))
            family.shown.clear()

    def shortened(self, layer: LayerId, name: str, room: float, elide: Elide) -> str:
        family, plain = self._family_of.get(layer), elide(name, room)
        if family is None or plain == name:
            return plain
        shown = family.shown.setdefault((room, elide), {})
        if layer not in shown:
            if len(family.names) <= _MAX_COMPARED:
                shown.update(family.shorten_all(room, elide))
            else:
                shown[layer] = family.shorten(name, room, elide)
        return shown[layer]
