"""Where a format's writer puts its files."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, Protocol


class Staging(Protocol):
    """Files become visible together, and only once the writer has returned."""

    @property
    def path(self) -> Path:
        """Where the model's main file will be. Side files go in its folder."""

    def create(self, name: str) -> AbstractContextManager[BinaryIO]:
        """Open a new file that will have this name in the model's folder."""
