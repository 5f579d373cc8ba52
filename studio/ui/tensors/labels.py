"""Names of classes. A project holds the words themselves, one list for each number of classes."""

from pathlib import Path

from studio.errors import StudioError
from studio.graph import Network
from studio.ui.session import Session
from studio.ui.tensors.contents import Content

_KEY = "view.labels."


def is_label_key(key: str) -> bool:
    return key.startswith(_KEY)


def stored_labels(network: Network) -> dict[int, tuple[str, ...]]:
    lists = (words for key, words in network.properties.items() if is_label_key(key))
    return {len(words): tuple(map(str, words)) for words in lists if isinstance(words, tuple)}


def load_labels(session: Session, content: Content, path: Path) -> None:
    """One undo step. Raises StudioError unless there is a label for each place along some axis."""
    from studio.runtime.vocabulary import read_words

    words = tuple(read_words(path))
    sizes = [content.array.shape[axis] for axis in content.class_axes]
    if len(words) not in sizes:
        expected = " or ".join(f"{size:,}" for size in dict.fromkeys(reversed(sizes))) or "no"
        raise StudioError(
            f"{path.name} has {len(words):,} labels, but the tensor has {expected} classes. "
            "The file needs one line for each, a background class included."
        )
    with session.document.edit("Load Labels") as edit:
        edit.set_property(f"{_KEY}{len(words)}", words)
    session.arranged_by_hand = True
