"""The main window: menus, docks and status around one workspace."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QPoint, QSize, Qt
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QApplication,
    QDockWidget,
    QMainWindow,
    QMenu,
    QStackedWidget,
    QToolBar,
    QToolButton,
)

from studio.errors import StudioError
from studio.ui.actions import CANVAS_MENU, MENUS, TOOLBAR, Command
from studio.ui.files import FileCommands
from studio.ui.notices import Notice
from studio.ui.start_page import StartPage
from studio.ui.status import StatusBar
from studio.ui.theme import THEME, icon
from studio.ui.workspace import Loaded, Workspace

if TYPE_CHECKING:
    from studio.document.running import RunResult

_PRODUCT = "Network Studio"
_Area = Qt.DockWidgetArea
# For each dock: its side, and its share of the window's width and height.
_DOCKS = {
    "Palette": (_Area.LeftDockWidgetArea, 0.18, 0.62),
    "Problems": (_Area.LeftDockWidgetArea, 0.18, 0.3),
    "Inspector": (_Area.RightDockWidgetArea, 0.235, 0.62),
    "Inputs": (_Area.RightDockWidgetArea, 0.235, 0.3),
    "Tensors": (_Area.BottomDockWidgetArea, 0.585, 0.34),
}


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.workspace: Workspace | None = None
        self.files: FileCommands = FileCommands(self)
        self.status = StatusBar()
        self.commands: dict[str, QAction] = {}
        self.docks: dict[str, QDockWidget] = {}
        self._may_close = False
        self.setWindowIcon(icon("studio", THEME.accent))
        self.setStatusBar(self.status)
        self.setAcceptDrops(True)
        self._build_docks(self._build_menus()["&View"])
        self._toolbar = self._build_toolbar()
        self.start_page = StartPage(
            [
                (
                    self.commands["open"],
                    "open",
                    "Open a model",
                    "ONNX, OpenVINO IR, CNTK v1 or v2, or a project.",
                ),
                (
                    self.commands["new"],
                    "new",
                    "Build a network",
                    "Drag layers together. Their weights are made for you.",
                ),
                (
                    self.commands["example"],
                    "run",
                    "Run the example",
                    "A small edge detector. Click a layer to see what it computes.",
                ),
            ]
        )
        self._pages = QStackedWidget()
        self._pages.addWidget(self.start_page)
        self.setCentralWidget(self._pages)
        self.notice = Notice(self._pages)
        QShortcut(QKeySequence(Qt.Key.Key_Escape), self, self.cancel)
        self.resize(QSize(1440, 900).boundedTo(self.screen().availableSize()))
        self.refresh()

    @property
    def busy(self) -> bool:
        return self.files.busy or bool(self.workspace and self.workspace.runs.running)

    def show_document(self, loaded: Loaded) -> None:
        old, new = self.workspace, Workspace(loaded, self)
        self.workspace = new
        self._pages.addWidget(new.canvas)
        self._pages.setCurrentWidget(new.canvas)
        for title, panel in new.panels.items():
            self.docks[title].setWidget(panel)
        if old:
            old.close()
        else:
            self._reveal_docks()
        self.notice.hide()
        self._listen_to(new)
        new.problems.refresh()
        new.canvas.show_start()
        new.canvas.setFocus()
        # Scripts and people take the file's name in the title to mean that the graph is there.
        QApplication.sendPostedEvents(self, QEvent.Type.LayoutRequest)
        new.canvas.repaint()
        self.refresh()
        if loaded.inputs:
            new.run()

    def refresh(self) -> None:
        """Bring the title, the status and the commands in line with the document."""
        for command in filter(None, (item for menu in MENUS.values() for item in menu)):
            self.commands[command.name].setEnabled(bool(command.applies(self)))
        if self.workspace is None:
            self.setWindowTitle(_PRODUCT)
            return
        document = self.workspace.document
        steps = {"undo": document.history.last_done, "redo": document.history.last_undone}
        for name, step in steps.items():
            label = step.label.replace("&", "&&") if step else ""
            self.commands[name].setText(f"&{name.title()} {label}".strip())
        # Doubling keeps Qt from taking a "[*]" in the name for its own placeholder.
        name = document.title.replace("[*]", "[*][*]")
        self.setWindowTitle(f"{name}{' •' if document.modified else ''} – {_PRODUCT}")
        self.status.facts.setText(f"{document.format}   {self.workspace.canvas.zoom:.0%}")

    def operate(self, name: str) -> None:
        if self.workspace:
            self.workspace.operate(name, self.commands[name].iconText().rstrip("…"))

    def cancel(self) -> None:
        if not (self.workspace and self.workspace.cancel()) and not self.files.cancel():
            self.notice.hide()

    def quit(self) -> None:
        for window in QApplication.topLevelWidgets():
            if isinstance(window, MainWindow):
                window.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        def close_now() -> None:
            self._may_close = True
            self.close()

        if self.files.writing and not self._may_close:
            self.files.when_idle(self.close)
        elif not self._may_close:
            self.files.confirm_discard(close_now)
        event.setAccepted(self._may_close)
        if self._may_close:
            self.files.cancel()
            if self.workspace:
                self.workspace.close()
                self.workspace = None

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        event.acceptProposedAction()
        for url in event.mimeData().urls():
            path = Path(url.toLocalFile())
            if url.isLocalFile() and not (
                self.workspace and self.workspace.inputs.offer_file(path)
            ):
                self.files.open(path)
                return

    def _listen_to(self, workspace: Workspace) -> None:
        session, runs = workspace.session, workspace.runs
        for signal in (session.changed, session.selection_changed, workspace.canvas.zoom_changed):
            signal.connect(self.refresh)
        session.scope_changed.connect(self.refresh)
        session.refused.connect(partial(self.notice.tell, "warning"))
        workspace.operated.connect(self.status.say)
        workspace.problems.counted.connect(self._count_problems)
        workspace.canvas.menu_requested.connect(self._show_canvas_menu)
        workspace.canvas.activated.connect(self._show_inspector)
        runs.state_changed.connect(self._run_state_changed)
        runs.progressed.connect(self.status.advance)
        runs.finished.connect(self._run_finished)
        runs.failed.connect(self._run_failed)
        runs.cancelled.connect(partial(self.status.say, "Cancelled"))

    def _run_state_changed(self) -> None:
        if not self.files.busy and self.busy != self.status.bar.isVisible():
            self.status.begin("Running") if self.busy else self.status.end()
        self.refresh()

    def _run_finished(self, result: RunResult) -> None:
        self.status.say(" · ".join([f"Ran in {result.seconds * 1000:,.0f} ms", *result.notes]))

    def _run_failed(self, error: StudioError) -> None:
        self.status.say("The run failed")
        layer, workspace = getattr(error, "layer", None), self.workspace
        offer = None
        if workspace and layer is not None and layer in workspace.document.network.layers:
            offer = "Show Layer", partial(workspace.reveal_outermost, layer)
        self.notice.tell("error", str(error), offer)

    def _count_problems(self, summary: str) -> None:
        self.docks["Problems"].setWindowTitle(f"Problems: {summary}" if summary else "Problems")

    def _show_inspector(self) -> None:
        self.docks["Inspector"].show()
        self.docks["Inspector"].raise_()

    def _show_canvas_menu(self, at: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._fill(menu, CANVAS_MENU)
        menu.addSeparator()
        self._fill(menu.addMenu("&Model"), _names(MENUS["&Model"]))
        menu.popup(at)

    def _fill(self, container: QMenu | QToolBar, names: Sequence[str | None]) -> None:
        for name in names:
            if name:
                container.addAction(self.commands[name])
            else:
                container.addSeparator()

    def _build_menus(self) -> dict[str, QMenu]:
        menus = {title: self.menuBar().addMenu(title) for title in MENUS}
        for title, commands in MENUS.items():
            self.commands.update({c.name: self._make_action(c) for c in commands if c})
            self._fill(menus[title], _names(commands))
        return menus

    def _make_action(self, command: Command) -> QAction:
        action = QAction(command.text, self)
        action.setShortcuts([QKeySequence(keys) for keys in command.keys])
        if command.icon:
            action.setIcon(
                icon(command.icon, THEME.success if command.name == "run" else THEME.text)
            )
        label, _, keys = command.text.replace("&", "").partition("\t")
        action.setIconText(label)
        keys = keys or action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(f"{label} ({keys})" if keys else label)
        action.triggered.connect(lambda: command.perform(self))
        return action

    def _build_toolbar(self) -> QToolBar:
        toolbar = self.addToolBar("Toolbar")
        toolbar.setMovable(False)
        toolbar.setIconSize(QSize(20, 20))
        self._fill(toolbar, TOOLBAR)
        if isinstance(run := toolbar.widgetForAction(self.commands["run"]), QToolButton):
            run.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        toolbar.hide()
        return toolbar

    def _build_docks(self, menu: QMenu) -> None:
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.setCorner(Qt.Corner.BottomLeftCorner, _Area.LeftDockWidgetArea)
        self.setCorner(Qt.Corner.BottomRightCorner, _Area.RightDockWidgetArea)
        features = QDockWidget.DockWidgetFeature
        for title, (area, _, _) in _DOCKS.items():
            dock = self.docks[title] = QDockWidget(title, self)
            dock.setFeatures(features.DockWidgetMovable | features.DockWidgetClosable)
            self.addDockWidget(area, dock)
            dock.hide()
            dock.toggleViewAction().setEnabled(False)
            menu.addAction(dock.toggleViewAction())

    def _reveal_docks(self) -> None:
        self._toolbar.show()
        docks = list(self.docks.values())
        for dock in docks:
            dock.show()
            dock.toggleViewAction().setEnabled(True)
        widths = [round(self.width() * share) for _, share, _ in _DOCKS.values()]
        heights = [round(self.height() * share) for _, _, share in _DOCKS.values()]
        self.resizeDocks(docks, widths, Qt.Orientation.Horizontal)
        self.resizeDocks(docks, heights, Qt.Orientation.Vertical)


def _names(commands: Sequence[Command | None]) -> list[str | None]:
    return [command.name if command else None for command in commands]
