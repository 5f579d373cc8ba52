"""The panels around the canvas: where they start, and where the user left them."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QMenu, QTabWidget, QWidget

from studio.ui.settings import settings, stored_bytes

_Area = Qt.DockWidgetArea
_Feature = QDockWidget.DockWidgetFeature
# Those shown at first: each one's side, and its share of the window's width and height.
_SHOWN = {
    "Palette": (_Area.LeftDockWidgetArea, 0.17, 0.62),
    "Problems": (_Area.LeftDockWidgetArea, 0.17, 0.3),
    "Inspector": (_Area.RightDockWidgetArea, 0.235, 0.62),
    "Inputs": (_Area.RightDockWidgetArea, 0.235, 0.3),
    "Tensors": (_Area.BottomDockWidgetArea, 0.595, 0.32),
}
_HOST = "Tensors"  # any other panel starts hidden, as a tab beside this one


class Docks(dict[str, QDockWidget]):
    """By title. A dock is made for each panel of a workspace, and all tabs share it."""

    def __init__(self, window: QMainWindow, menu: QMenu) -> None:
        super().__init__()
        self._window, self._menu = window, menu
        self._in_use = False  # the start page has no docks
        window.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        window.setCorner(Qt.Corner.BottomLeftCorner, _Area.LeftDockWidgetArea)
        window.setCorner(Qt.Corner.BottomRightCorner, _Area.RightDockWidgetArea)
        window.setTabPosition(_Area.AllDockWidgetAreas, QTabWidget.TabPosition.South)
        for title in _SHOWN:
            self.add(title)

    def add(self, title: str) -> QDockWidget:
        dock = self[title] = QDockWidget(title, self._window)
        dock.setObjectName(title)
        dock.setFeatures(_Feature.DockWidgetMovable | _Feature.DockWidgetClosable)
        self._place(title)
        dock.hide()
        toggle = dock.toggleViewAction()
        toggle.setEnabled(self._in_use)
        toggle.triggered.connect(dock.raise_)
        self._menu.addAction(toggle)
        return dock

    def fill(self, panels: Mapping[str, QWidget]) -> None:
        for title, panel in panels.items():
            (self.get(title) or self.add(title)).setWidget(panel)
        if not self._in_use:
            self._set_in_use(True)
            self.reset()
            self._window.restoreState(stored_bytes("docks"))

    def put_away(self) -> None:
        if self._in_use:
            settings().setValue("docks", self._window.saveState())
            self._set_in_use(False)
            for dock in self.values():
                dock.hide()

    def reveal(self, title: str) -> None:
        self[title].show()
        self[title].raise_()

    def reset(self) -> None:
        window = self._window
        for dock in self.values():
            window.removeDockWidget(dock)
        for title, dock in self.items():
            self._place(title)
            dock.setVisible(title in _SHOWN)
        self[_HOST].raise_()
        docks = [self[title] for title in _SHOWN]
        widths = [round(window.width() * share) for _, share, _ in _SHOWN.values()]
        heights = [round(window.height() * share) for _, _, share in _SHOWN.values()]
        window.resizeDocks(docks, widths, Qt.Orientation.Horizontal)
        window.resizeDocks(docks, heights, Qt.Orientation.Vertical)

    def _place(self, title: str) -> None:
        if title in _SHOWN:
            self._window.addDockWidget(_SHOWN[title][0], self[title])
        else:
            self._window.tabifyDockWidget(self[_HOST], self[title])

    def _set_in_use(self, in_use: bool) -> None:
        self._in_use = in_use
        for dock in self.values():
            dock.toggleViewAction().setEnabled(in_use)
