"""Copies layers to the system clipboard and pastes them from it."""

from __future__ import annotations

import uuid
from functools import partial
from typing import ClassVar

from PySide6.QtCore import QMimeData, QObject
from PySide6.QtWidgets import QApplication

from studio.document.clips import clip_of, decode_clip, encode_clip, paste_clip
from studio.errors import StudioError
from studio.graph import LayerId, Position
from studio.ops import Analysed
from studio.rewrite import Edit
from studio.ui.canvas.stage import Stage
from studio.ui.jobs import Job
from studio.ui.session import Session
from studio.ui.text import describe_failure

LAYERS_TYPE = "application/x-network-studio-layers"
_TOKEN_TYPE = "application/x-network-studio-token"


class LayerClipboard(QObject):
    # This process pastes its own last copy without reading the weights. Other processes get the
    # bytes, which are added to the clipboard once they have been written in the background.
    _held: ClassVar[dict[bytes, Analysed]] = {}

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._destination: tuple[Stage, Position]  # of the paste that is being read

    def copy(self) -> bool:
        if (clip := self._selected()) is None:
            return False
        token = uuid.uuid4().bytes
        LayerClipboard._held = {token: clip}
        _publish(token)
        job = Job(lambda _: encode_clip(clip))
        job.succeeded.connect(partial(_complete, token))
        job.failed.connect(self._report)
        job.start()
        return True

    def paste(self, stage: Stage, at: Position) -> None:
        if clip := self._held.get(_content(_TOKEN_TYPE)):
            _place(stage, at, "Paste", clip)
        elif data := _content(LAYERS_TYPE):
            self._destination = stage, at
            job = Job(lambda _: decode_clip(data))
            job.succeeded.connect(self._paste_decoded)
            job.failed.connect(self._report)
            job.start()
        elif _content(_TOKEN_TYPE):
            self._session.refused.emit("The other window is still copying. Paste again shortly.")
        else:
            self._session.refused.emit("There are no layers on the clipboard.")

    def duplicate(self, stage: Stage, at: Position) -> None:
        if clip := self._selected():
            _place(stage, at, "Duplicate", clip)

    def _selected(self) -> Analysed | None:
        session = self._session
        layers = session.real_layers(session.selection)
        try:
            return clip_of(session.real.analysis, layers, session.model.network.positions)
        except StudioError as error:
            self._report(error)
            return None

    def _paste_decoded(self, clip: Analysed) -> None:
        stage, at = self._destination
        if stage.scope is self._session.scope:
            _place(stage, at, "Paste", clip)

    def _report(self, error: Exception) -> None:
        self._session.refused.emit(describe_failure(error))


def _place(stage: Stage, at: Position, label: str, clip: Analysed) -> None:
    nodes: list[LayerId] = []

    def paste(edit: Edit) -> None:
        nodes.extend(paste_clip(edit, clip, at, stage.diagram.nodes))

    if stage.session.edit(label, paste) and nodes:
        stage.session.select(nodes)
        stage.camera.bring_into_view(stage.diagram.box_of(nodes[0]))


def _content(kind: str) -> bytes:
    data = QApplication.clipboard().mimeData()
    return bytes(data.data(kind).data()) if data else b""


def _publish(token: bytes, layers: bytes = b"") -> None:
    data = QMimeData()
    data.setData(_TOKEN_TYPE, token)
    data.setData(LAYERS_TYPE, layers)
    QApplication.clipboard().setMimeData(data)


def _complete(token: bytes, layers: bytes) -> None:
    if _content(_TOKEN_TYPE) == token:  # unless something else has been copied since
        _publish(token, layers)
