"""Small widgets that the tensor views share."""

from collections.abc import Mapping

from PySide6.QtCore import Signal
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QSpinBox, QVBoxLayout, QWidget

from studio.ui.panels.form import ElidedLabel
from studio.ui.tensors.contents import Content
from studio.ui.tensors.summary import Summary


def small_font(widget: QWidget) -> QFont:
    font = QFont(widget.font())
    font.setPixelSize(10)
    return font


class Pickers(QWidget):
    """A spin box for each axis that a view cannot show at once."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.boxes: dict[str, QSpinBox] = {}
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(0, 0, 0, 0)
        self._row.setSpacing(4)

    def offer(self, sizes: Mapping[str, int]) -> None:
        """A choice stays for as long as its name is offered and it is in range."""
        if list(sizes) != list(self.boxes):
            earlier = {name: box.value() for name, box in self.boxes.items()}
            for box in self.boxes.values():
                box.hide()
                box.deleteLater()
            self.boxes = {name: self._add(name, earlier.get(name, 0)) for name in sizes}
        for name, box in self.boxes.items():
            box.blockSignals(True)
            if box.value() >= sizes[name]:
                box.setValue(0)
            box.setMaximum(sizes[name] - 1)
            box.setToolTip(f"{name.capitalize()}: 0 to {sizes[name] - 1:,}")
            box.blockSignals(False)
        self.setVisible(bool(sizes))

    def value(self, name: str) -> int:
        return self.boxes[name].value() if name in self.boxes else 0

    def _add(self, name: str, value: int) -> QSpinBox:
        box = QSpinBox(prefix=f"{name}: ", maximum=value, value=value, wrapping=True)
        box.valueChanged.connect(self.changed)
        self._row.addWidget(box)
        return box


class View(QWidget):
    """A way to look at a tensor: a body, and under it a readout and the view's own controls."""

    def __init__(self) -> None:
        super().__init__()
        self.content: Content | None = None
        self.readout = ElidedLabel()
        self.note = ElidedLabel(role="warning")
        self.body = QHBoxLayout()
        self.body.setSpacing(0)
        self.footer = QHBoxLayout()
        self.footer.setContentsMargins(8, 2, 0, 2)
        self.footer.setSpacing(6)
        self.footer.addStrut(26)
        self.footer.addWidget(self.note)
        self.footer.addWidget(self.readout, 1)
        self.readout.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(self.body, 1)
        column.addLayout(self.footer)

    def present(self, content: Content, summary: Summary | None) -> None:
        """Called again when the summary, which may take a while, has been computed."""
        raise NotImplementedError

    def set_notes(self, *notes: str) -> None:
        """Say how what is drawn differs from the tensor."""
        self.note.setText("; ".join(filter(None, notes)))
        self.note.setVisible(bool(self.note.text()))


def axis_sizes(picked: Mapping[int, int]) -> dict[str, int]:
    return {f"axis {axis}": size for axis, size in picked.items()}


def axis_picks(pickers: Pickers, picked: Mapping[int, int]) -> dict[int, int]:
    return dict(zip(picked, map(pickers.value, axis_sizes(picked)), strict=True))


def magnitude_note(content: Content) -> str:
    return "magnitudes" if content.array.dtype.kind == "c" else ""
