import re
from dataclasses import astuple

import pyqtgraph as pg
import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QColor, QImage, QStyleHints
from PySide6.QtWidgets import QApplication

from studio.ui.appearance import choose_theme, chosen_theme, update_theme
from studio.ui.theme import DARK, LIGHT, THEME


def luminance(colour):
    """As WCAG 2 defines it."""
    parts = QColor(colour).getRgbF()[:3]
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize("theme", [DARK, LIGHT])
def test_text_has_the_contrast_that_wcag_asks_for(theme):
    assert len(set(astuple(theme))) == len(astuple(theme))
    for ink in (theme.text, theme.muted, theme.accent, theme.error, theme.warning, theme.success):
        for paper in (theme.window, theme.base, theme.raised, theme.canvas):
            low, high = sorted(map(luminance, (ink, paper)))
            assert (high + 0.05) / (low + 0.05) >= 4.5, (ink, paper)


@pytest.fixture
def switching():
    # Restyling visits every widget, and earlier tests' windows still wait to be deleted.
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    yield
    choose_theme("dark")


def test_a_switch_reaches_what_is_already_built(switching, user):
    user.command("open example")
    user.command("light theme")
    assert chosen_theme() == "light"
    assert user.canvas.grab().toImage().pixelColor(3, 3).name() in (LIGHT.canvas, LIGHT.grid)
    drawing = user.window.commands["save"].icon().pixmap(64).toImage()
    drawing.convertTo(QImage.Format.Format_ARGB32)
    assert LIGHT.text in {drawing.pixelColor(x, 32).name() for x in range(64)}
    user.new()
    sheets = " ".join(widget.styleSheet() for widget in QApplication.allWidgets())
    assert not set(re.findall("#[0-9a-f]{6}", sheets)) & (set(astuple(DARK)) - set(astuple(LIGHT)))


def test_a_plot_that_is_drawn_follows(switching, qtbot):
    qtbot.addWidget(plot := pg.PlotWidget(background=THEME.base))
    plot.addItem(bars := pg.BarGraphItem(x=[0], height=[1], width=1, brush=THEME.accent))
    plot.addItem(curve := pg.PlotCurveItem([0, 1], pen=THEME.error))
    choose_theme("light")
    brushes = plot.backgroundBrush(), pg.mkBrush(bars.opts["brush"]), curve.opts["pen"].brush()
    assert [brush.color().name() for brush in brushes] == [LIGHT.base, LIGHT.accent, LIGHT.error]


def test_the_system_decides_until_the_user_does(switching, qapp, monkeypatch):
    monkeypatch.setattr(QStyleHints, "colorScheme", lambda _: Qt.ColorScheme.Light)
    update_theme()
    assert THEME == LIGHT
    choose_theme("dark")
    assert THEME == DARK
