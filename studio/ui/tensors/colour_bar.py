"""The key to the colours of the maps."""

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from studio.ui.tensors.colouring import Scale, ramp
from studio.ui.tensors.controls import small_font
from studio.ui.theme import THEME

_BAR_WIDTH, _MARGIN = 10, 8


class ColourBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.scale: Scale | None = None
        self.setFont(small_font(self))
        self.setFixedWidth(_BAR_WIDTH + 8 + self.fontMetrics().horizontalAdvance("≤-8.88e+88"))

    def set_scale(self, scale: Scale | None) -> None:
        self.scale = scale
        self.update()

    def labels(self) -> list[str]:
        """Top, middle and bottom."""
        if (scale := self.scale) is None:
            return []
        if scale.relative:
            return ["positive", "0", "negative"] if scale.diverging else ["high", "", "low"]
        if scale.low == scale.high:
            return ["", f"{scale.low:.3g}", ""] if scale.low else ["", "", "0"]
        below, above = scale.clipped
        middle = scale.low / 2 + scale.high / 2
        return [f"{'≥' * above}{scale.high:.3g}", f"{middle:.3g}", f"{'≤' * below}{scale.low:.3g}"]

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(THEME.base))
            if self.scale is None:
                return
            colours = np.ascontiguousarray(ramp(self.scale.diverging)[::-1])
            bar = QRect(2, _MARGIN, _BAR_WIDTH, self.height() - 2 * _MARGIN)
            painter.drawImage(
                bar, QImage(colours.data, 1, len(colours), QImage.Format.Format_RGB32)
            )
            painter.setPen(QColor(THEME.border))
            painter.drawRect(bar)
            painter.setPen(QColor(THEME.muted))
            beside = QRect(bar.right() + 6, bar.top() - 2, self.width(), bar.height() + 4)
            flags = Qt.AlignmentFlag
            places = (flags.AlignTop, flags.AlignVCenter, flags.AlignBottom)
            for place, text in zip(places, self.labels(), strict=True):
                painter.drawText(beside, place, text)
