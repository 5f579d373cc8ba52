"""Properties that name a file: absolute in memory, and relative to the project on disk."""

import os
from collections.abc import Callable
from pathlib import Path

from studio.graph import Network
from studio.graph.changes import ChangeSet

FILE_KEY = "view.file."  # how their keys begin


def with_relative_links(network: Network, folder: Path) -> Network:
    def relative(path: str) -> str:
        try:
            return Path(os.path.relpath(path, folder)).as_posix()
        except ValueError:  # no relative path leads to another Windows drive
            return path

    return _relinked(network, relative)


def with_absolute_links(network: Network, folder: Path) -> Network:
    """The files are not touched."""
    return _relinked(network, lambda path: os.path.normpath(folder.absolute() / path))


def _relinked(network: Network, convert: Callable[[str], str]) -> Network:
    links = {
        key: (path, convert(path))
        for key, path in network.properties.items()
        if key.startswith(FILE_KEY) and isinstance(path, str) and path
    }
    if links:
        network = network.snapshot()
        network.apply(ChangeSet(properties=dict(links)))
    return network
