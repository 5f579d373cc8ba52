"""Finds a way to run an ONNX file: whole if ONNX Runtime can, and otherwise node by node.

Importing onnx takes longer than most runs, so the modules that need it load only when a plain
session will not do.
"""

from __future__ import annotations

import contextlib
import mmap
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from studio.runtime.failures import RunFailure, failed_node, lacks_kernel, plain_message
from studio.runtime.providers import CPU
from studio.runtime.session import Session
from studio.runtime.values import RunValue

if TYPE_CHECKING:
    from studio.runtime.stepwise import Stepwise

# The attribute's name in a file, unless only ones follow it, up to the field for its type.
_DILATED = re.compile(rb"dilations(?!(?:\x40\x01)+\xa0\x01)")


class Engine:
    def __init__(self, path: Path, provider: str = CPU, threads: int = 0) -> None:
        self._path, self.provider, self.threads = path, provider, threads
        self._whole: Session | None = None
        self._stepwise: Stepwise | None = None
        self.notes: list[str] = []
        if not _is_miscomputed(path):
            # Whatever the cause, the run node by node either gets round it or finds its node.
            with contextlib.suppress(Exception):
                self._whole = self._open(path)
        if self._whole is None:
            self._adapt()

    @property
    def provider_notes(self) -> list[str]:
        """Node by node, or when the chosen provider does not start, the CPU does the work."""
        if self.provider in (self._whole.providers if self._whole else [CPU]):
            return []
        return [f"The {self.provider} provider could not run the network, so the CPU did."]

    def run(self, feeds: Mapping[str, RunValue]) -> list[RunValue]:
        if self._whole is not None:
            try:
                return self._whole.run(feeds)
            except Exception as error:
                self._raise_if_located(str(error))
        if self._stepwise is None:
            self._adapt(try_whole=False)
        assert self._stepwise is not None
        values = self._stepwise.run(feeds)
        self._whole = None
        self.notes = self._stepwise.notes
        return values

    def _adapt(self, try_whole: bool = True) -> None:
        from studio.runtime.opsets import fit_opset
        from studio.runtime.protos import load
        from studio.runtime.stepwise import Stepwise

        model = load(self._path)
        self.notes = fit_opset(model)
        self._stepwise = Stepwise(model, self._path.parent, self.notes)
        if self.notes and try_whole and not _is_miscomputed(self._path):
            with contextlib.suppress(Exception):
                self._whole = self._open(model.SerializeToString())

    def _open(self, model: Path | bytes) -> Session:
        return Session(model, self._path.parent, provider=self.provider, threads=self.threads)

    def _raise_if_located(self, message: str) -> None:
        """A node that the optimiser made out of several is none of the file's, and is not named."""
        culprit = failed_node(message)
        if culprit and not lacks_kernel(message):
            from studio.runtime.protos import load

            nodes = load(self._path).graph.node
            if any((node.op_type, node.name) == culprit for node in nodes):
                raise RunFailure(plain_message(message), culprit[1])


def _is_miscomputed(path: Path) -> bool:
    """Whether ONNX Runtime would give wrong numbers for one of the nodes, without complaint."""
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.find(b"SAME_") < 0 or data.find(b"Pool") < 0 or not _DILATED.search(data):
            return False
    from studio.runtime.padding import has_dilated_same_pool
    from studio.runtime.protos import load

    return has_dilated_same_pool(load(path))
