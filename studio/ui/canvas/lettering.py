"""The canvas's fonts, with text that is laid out once."""

import functools
import re
from enum import Enum

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QStaticText

_CACHED_TEXTS = 4096
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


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


def _visible(text: str) -> str:
    """Control characters become escapes: no font has them, and XML forbids most."""
    return _UNWRITABLE.sub(lambda found: ascii(found[0])[1:-1], text)


@functools.lru_cache(_CACHED_TEXTS)
def width_of(text: str, style: Style) -> float:
    return QFontMetricsF(font(style)).horizontalAdvance(_visible(text))


@functools.lru_cache(_CACHED_TEXTS)
def elided(text: str, style: Style, room: float) -> str:
    """On one line, and shortened in the middle, since names often differ only at their ends."""
    line = _visible(" ".join(text.split()))
    return QFontMetricsF(font(style)).elidedText(line, Qt.TextElideMode.ElideMiddle, room)


@functools.lru_cache(_CACHED_TEXTS)
def _laid_out(text: str, style: Style) -> tuple[QStaticText, float, float]:
    static = QStaticText(_visible(text))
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


def write_whole(
    painter: QPainter, text: str, style: Style, ink: QColor, x: float, y: float, room: float
) -> None:
    """As small as it must be to fit."""
    shrink = room / max(width_of(text, style), room)
    painter.save()
    painter.scale(shrink, shrink)
    write(painter, text, style, ink, x / shrink, y / shrink)
    painter.restore()
