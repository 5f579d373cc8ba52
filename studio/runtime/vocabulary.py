"""Lists of words or labels, one to a line: the line's position is the index."""

from pathlib import Path

from studio.errors import StudioError
from studio.runtime.text_files import read_text


def read_words(path: Path) -> list[str]:
    """An empty line inside the list keeps its place, or every later index would shift."""
    words = [line.strip(" \t") for line in read_text(path).split("\n")]
    while words and not words[-1]:
        words.pop()
    if not words:
        raise StudioError(f"{path.name} is empty. It should hold one word or label per line.")
    return words
