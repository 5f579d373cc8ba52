"""The theme's colours as the painters need them."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPen

from studio.graph import Diagnostic, Severity
from studio.ops import Category
from studio.ui.theme import THEME, category_colour

CANVAS = QColor(THEME.canvas)
GRID = QColor(THEME.grid)
BODY = QColor(THEME.raised)
INSET = QColor(THEME.window)
BORDER = QColor(THEME.border)
WIRE = QColor(THEME.wire)
RETURNING = category_colour(Category.RECURRENT.name).lighter(165)
TEXT = QColor(THEME.text)
TITLE = QColor(THEME.on_category)
MUTED = QColor(THEME.muted)
ACCENT = QColor(THEME.accent)
SELECTED = QColor(THEME.selected)
NO_PEN = Qt.PenStyle.NoPen
NO_BRUSH = Qt.BrushStyle.NoBrush
SEVERITY = {Severity.ERROR: QColor(THEME.error), Severity.WARNING: QColor(THEME.warning)}


def faded(ink: QColor, opacity: float) -> QColor:
    return QColor(ink.red(), ink.green(), ink.blue(), round(255 * opacity))


def pen(ink: QColor, width: float = 1, dashed: bool = False) -> QPen:
    return QPen(ink, width, Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)


def of_problems(problems: Iterable[Diagnostic]) -> QColor | None:
    """The colour of the gravest."""
    severities = {problem.severity for problem in problems}
    return next((ink for severity, ink in SEVERITY.items() if severity in severities), None)
