"""The command search, the table of shortcuts and the About box, all read from the menus."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import (
    QDialog,
    QHeaderView,
    QMessageBox,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
)

from studio.ui.picker import Choice
from studio.ui.text import message_box
from studio.ui.theme import THEME, icon

if TYPE_CHECKING:
    from studio.ui.window import MainWindow


def label_of(action: QAction) -> str:
    return re.sub("&(.)", r"\1", action.text().partition("\t")[0])


def keys_of(action: QAction) -> str:
    """A key that the canvas takes itself follows a tab in the text."""
    own = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    return action.text().partition("\t")[2] or own


def search_commands(window: MainWindow) -> None:
    """Offers what can be done now. Each word must be in the command's name or its menu's."""
    own = window.commands["commands"]
    entries = [
        (menu, action)
        for menu, action in window.menus.entries()
        if action.isEnabled() and action is not own
    ]

    blank = icon("swatch", "none")  # keeps the names in one column

    def offer(menu: str, action: QAction) -> Choice:
        mark = blank if action.icon().isNull() else action.icon()
        return Choice(mark, f"{menu}: {label_of(action)}", keys_of(action), action.trigger)

    def search(query: str) -> list[Choice]:
        query = query.strip().casefold()
        choices = [
            offer(menu, action)
            for menu, action in entries
            if all(word in f"{menu} {label_of(action)}".casefold() for word in query.split())
        ]

        def rank(choice: Choice) -> tuple[bool, ...]:
            name = choice.text.partition(": ")[2].casefold().rstrip("…")
            return name != query, not name.startswith(query), query not in name

        return sorted(choices, key=rank)

    window.picker.ask("Search commands", search, None)


def show_shortcuts(window: MainWindow) -> None:
    dialog = QDialog(window)
    dialog.setWindowTitle("Keyboard Shortcuts")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    table = QTreeWidget(columnCount=2)
    table.setHeaderHidden(True)
    groups: dict[str, QTreeWidgetItem] = {}
    for menu, action in window.menus.entries():
        if keys := keys_of(action):
            if menu not in groups:
                groups[menu] = QTreeWidgetItem(table, [menu])
            QTreeWidgetItem(groups[menu], [label_of(action), keys])
    table.expandAll()
    table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
    QVBoxLayout(dialog).addWidget(table)
    dialog.resize(480, 600)
    dialog.show()


def show_about(window: MainWindow) -> None:
    from importlib import metadata

    own = metadata.version("network-studio")
    parts = (f"{name} {metadata.version(name)}" for name in ("onnx", "onnxruntime", "numpy"))
    text = f"Network Studio {own}\nOpen, edit, run and export neural networks.\n\n"
    box = message_box(window, QMessageBox.Icon.NoIcon, "About", text + "\n".join(parts))
    box.setIconPixmap(icon("studio", THEME.accent).pixmap(56, 56))
    box.open()
