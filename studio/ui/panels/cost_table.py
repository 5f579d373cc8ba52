"""The layers' costs as a table model that sorts and filters whole arrays at once."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt

from studio.graph import Array
from studio.ui.text import plain_tooltip

if TYPE_CHECKING:
    from studio.document.costs import Costs, LayerCost

_Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_ROOT = QModelIndex()
HEADINGS = "Layer", "Op", "Parameters", "Multiply-adds", "Activations"
_FIRST_FIGURE = 2


def rounded(number: float, unit: str = "") -> str:
    """Such as "40.8 M", or with the unit "B", "1.25 MB"."""
    prefixes = ["", "k", "M", "G", "T", "P"]
    while number >= 999.5 and len(prefixes) > 1:
        number, prefixes = number / 1000, prefixes[1:]
    return f"{number:.3g} {prefixes[0]}{unit}".strip()


class Columns:
    """Make it off the window's thread."""

    def __init__(self, costs: Costs) -> None:
        self.costs = costs
        self.texts = [f"{row.name}\n{row.op}".casefold() for row in costs.layers]
        cells = [_cells(row) for row in costs.layers]
        self.keys: list[Array] = []
        for column in range(len(HEADINGS)):
            values = [row[column] for row in cells]
            if column < _FIRST_FIGURE:
                names = sorted(set(map(str, values)), key=str.casefold)
                ranks = {name: rank for rank, name in enumerate(names)}
                values = [ranks[str(value)] for value in values]
            self.keys.append(np.array([-1 if value is None else value for value in values], float))


class CostTable(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.columns: Columns | None = None
        self.shown: Array = np.zeros(0, int)  # for each row, its place in the columns
        self._matching = self.shown
        self._query, self._column, self._descending = "", -1, False

    def fill(self, columns: Columns | None) -> None:
        self.columns = columns
        self.filter(self._query)

    def filter(self, query: str) -> None:
        self._query, texts = query, self.columns.texts if self.columns else []
        places = list(range(len(texts)))
        for word in query.casefold().split():
            places = [place for place in places if word in texts[place]]
        self._matching = np.array(places, int)
        self._arrange()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        """Column -1 is the order of computation."""
        self._column, self._descending = column, order == Qt.SortOrder.DescendingOrder
        self._arrange()

    def cost_at(self, row: int) -> LayerCost:
        assert self.columns
        return self.columns.costs.layers[int(self.shown[row])]

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.shown)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(HEADINGS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == _Role.InitialSortOrderRole and section >= _FIRST_FIGURE:
            return Qt.SortOrder.DescendingOrder.value
        if role == _Role.TextAlignmentRole:
            return _alignment(section)
        return HEADINGS[section] if role == _Role.DisplayRole else None

    def data(self, index: _Index, role: int = 0) -> object:
        if role == _Role.TextAlignmentRole:
            return _alignment(index.column())
        if role not in (_Role.DisplayRole, _Role.ToolTipRole):
            return None
        value = _cells(self.cost_at(index.row()))[index.column()]
        if isinstance(value, str):
            return value if role == _Role.DisplayRole else plain_tooltip(value)
        if value is None:
            return "?" if role == _Role.DisplayRole else "Its op or a shape is not known."
        if index.column() == len(HEADINGS) - 1:
            return rounded(value, "B") if role == _Role.DisplayRole else f"{value:,} bytes"
        return f"{value:,}" if value else "–"

    def _arrange(self) -> None:
        self.beginResetModel()
        self.shown = self._matching
        if self.columns and self._column >= 0:
            keys = self.columns.keys[self._column][self.shown]
            self.shown = self.shown[np.argsort(-keys if self._descending else keys, kind="stable")]
        self.endResetModel()


def _cells(row: LayerCost) -> tuple[str | int | None, ...]:
    return row.name, row.op, row.parameters, row.multiply_adds, row.activation_bytes


def _alignment(column: int) -> Qt.AlignmentFlag:
    side = Qt.AlignmentFlag.AlignLeft if column < _FIRST_FIGURE else Qt.AlignmentFlag.AlignRight
    return side | Qt.AlignmentFlag.AlignVCenter
