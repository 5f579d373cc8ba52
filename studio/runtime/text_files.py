"""Reads text as editors and spreadsheets save it."""

from pathlib import Path

from studio.errors import StudioError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path) -> str:
    """The text, with every line ending as \\n."""
    from charset_normalizer import from_path

    try:
        # A list of tokens looks like noise to the library, so no text is refused for its looks.
        text = from_path(path, cp_isolation=_ENCODINGS, threshold=100).best()
    except OSError as error:
        raise StudioError(f"{path} cannot be read: {error.strerror or error}.") from None
    if text is None or "\0" in str(text):
        raise StudioError(f"{path.name} is not text that can be read. Save it as UTF-8.")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")
