"""Colours, icons and the application's style. No widget names a colour of its own."""

import functools
from dataclasses import asdict, dataclass
from importlib import resources
from string import Template

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication


@dataclass(frozen=True)
class Theme:
    window: str = "#22252b"
    base: str = "#1a1c21"  # lists, fields and plots
    raised: str = "#2e323a"  # buttons and node bodies
    border: str = "#3b404a"
    canvas: str = "#16181c"
    grid: str = "#262930"
    wire: str = "#7d8695"
    on_category: str = "#ffffff"  # text on a node's header
    text: str = "#e4e7ec"
    muted: str = "#98a1b0"
    accent: str = "#5b9dff"
    selected: str = "#2f4b78"  # behind selected text
    error: str = "#ff6b6b"
    warning: str = "#f2b84b"
    success: str = "#5fcf8f"


THEME = Theme()

# By the name of the category, so that showing the window imports no op. White reads on all.
_CATEGORY_COLOURS = {
    "IO": "#4f5b6e",
    "CONSTANT": "#5d5648",
    "LAYER": "#2f66b8",
    "ACTIVATION": "#a8502f",
    "POOLING": "#2c7d55",
    "NORMALISATION": "#24798a",
    "RECURRENT": "#5b4fc0",
    "MATH": "#7d4a9e",
    "SHAPE": "#85702c",
    "DETECTION": "#a63f72",
    "QUANTISATION": "#5f7a2a",
    "CONTROL": "#3f5794",
    "OTHER": "#585d66",
}

_ICON_PIXELS = 64


def category_colour(category_name: str) -> QColor:
    """Takes `op.category.name`."""
    return QColor(_CATEGORY_COLOURS[category_name])


def category_icon(category_name: str) -> QIcon:
    return icon("swatch", category_colour(category_name).lighter(125).name())


@functools.cache
def icon(name: str, colour: str = THEME.text) -> QIcon:
    """A drawing from resources/icons, with its `currentColor` replaced."""
    drawing = (resources.files("studio.resources") / "icons" / f"{name}.svg").read_text("utf-8")
    result = QIcon()
    for mode, ink in ((QIcon.Mode.Normal, colour), (QIcon.Mode.Disabled, THEME.border)):
        pixmap = QPixmap(_ICON_PIXELS, _ICON_PIXELS)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            QSvgRenderer(QByteArray(drawing.replace("currentColor", ink).encode())).render(painter)
        result.addPixmap(pixmap, mode)
    return result


def apply_theme(app: QApplication) -> None:
    role = QPalette.ColorRole
    palette = QPalette(QColor(THEME.raised), QColor(THEME.window))
    for roles, colour in (
        ((role.Base,), THEME.base),
        ((role.AlternateBase,), THEME.window),
        ((role.ToolTipBase,), THEME.raised),
        ((role.Text, role.WindowText, role.ButtonText, role.ToolTipText), THEME.text),
        ((role.HighlightedText,), THEME.text),
        ((role.PlaceholderText,), THEME.muted),
        ((role.Highlight,), THEME.selected),
        ((role.Link, role.Accent), THEME.accent),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(THEME.muted).darker(140))
    app.setStyle("Fusion")
    app.setPalette(palette)
    sheet = (resources.files("studio.resources") / "themes" / "studio.qss").read_text("utf-8")
    app.setStyleSheet(Template(sheet).substitute(asdict(THEME)))
