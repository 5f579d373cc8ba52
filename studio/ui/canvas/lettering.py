"""The canvas's fonts, with text that is laid out once."""

import functools
from enum import Enum

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QStaticText

_CACHED_TEXTS = 4096


class Style(Enum):
    """Each has a size in pixels and a weight."""

    TITLE = 12, QFont.Weight.DemiBold
    BLOCK = 26, QFont.Weight.DemiBold
    BODY = 11, QFont.Weight.Normal
    LABEL = 10, QFont.Weight.Normal
    HINT = 14, QFont.Weight.Normal


@functools.cache
def font(style: Style) -> QFont:
    made = QFont()
    made.setPixelSize(style.value[0])
    made.setWeight(style.value[1])
    made.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)  # widths then scale
    return made


@functools.lru_cache(_CACHED_TEXTS)
def width_of(text: str, style: Style) -> float:
    return QFontMetricsF(font(style)).horizontalAdvance(text)


@functools.lru_cache(_CACHED_TEXTS)
def elided(text: str, style: Style, room: float) -> str:
    """On one line, and shortened in the middle, since names often differ only at their ends."""
    line = " ".join(text.split())
    return QFontMetricsF(font(style)).elidedText(line, Qt.TextElideMode.ElideMiddle, room)


@functools.lru_cache(_CACHED_TEXTS)
def _laid_out(text: str, style: Style) -> tuple[QStaticText, float, float]:
    static = QStaticText(text)
    static.setTextFormat(Qt.TextFormat.PlainText)
    return static, width_of(text, style), QFontMetricsF(font(style)).height()


def write(
    painter: QPainter, text: str, style: Style, ink: QColor, x: float, y: float, align: float = 0
) -> None:
    """`y` is the line's middle. `align` is 0 to start at `x`, 0.5 to centre, 1 to end there."""
    static, width, height = _laid_out(text, style)
    painter.setFont(font(style))
    painter.setPen(ink)
    painter.drawStaticText(QPointF(x - width * align, y - height / 2), static)
