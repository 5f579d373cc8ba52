"""The differences as a table."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt

from studio.surgery.diff import Difference
from studio.ui.diff.canvas import LOOKS
from studio.ui.text import plain_tooltip

_Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_TOP = QModelIndex()
_COLUMNS = "Change", "Layer", "What", "Old", "New"


class DifferenceTable(QAbstractTableModel):
    def __init__(self, differences: Sequence[Difference], parent: QObject) -> None:
        super().__init__(parent)
        self.differences = differences

    def rowCount(self, parent: _Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.differences)

    def columnCount(self, parent: _Index = _TOP) -> int:
        return len(_COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        return _COLUMNS[section] if role == _Role.DisplayRole else None

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> Any:
        item = self.differences[index.row()]
        look = LOOKS[item.status]
        if role == _Role.DisplayRole:
            new = "; ".join(str(part) for part in (item.new, item.gap) if part)
            return (look.label, item.place, item.subject, item.old, new)[index.column()]
        if role == _Role.ToolTipRole:
            return plain_tooltip(str(item))
        return look.colour if role == _Role.ForegroundRole and index.column() == 0 else None
