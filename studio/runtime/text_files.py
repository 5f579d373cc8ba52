"""Reads text as editors and spreadsheets save it."""

from pathlib import Path

from studio.errors import StudioError


def read_text(path: Path) -> str:
    """The text, with every line ending as \\n."""
    # Statistical detectors take some valid UTF-8, such as a list of symbols, for something else.
    from bs4 import UnicodeDammit

    try:
        data = path.read_bytes()
    except OSError as error:
        raise StudioError(f"{path} cannot be read: {error.strerror or error}.") from None
    if not data:
        raise StudioError(f"{path.name} is empty.")
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise StudioError(
            f"{path.name} is not an .npy, an .npz, a picture or text. Save text as UTF-8."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")
