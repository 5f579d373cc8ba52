"""How an op travels from the palette to the canvas."""

import json

from PySide6.QtCore import QMimeData

from studio.graph import OpId

_MIME_TYPE = "application/x-network-studio-op"


def op_to_mime(op: OpId) -> QMimeData:
    data = QMimeData()
    data.setData(_MIME_TYPE, json.dumps(op).encode())
    return data


def op_from_mime(data: QMimeData) -> OpId | None:
    if not data.hasFormat(_MIME_TYPE):
        return None
    return OpId(*json.loads(bytes(data.data(_MIME_TYPE).data())))
