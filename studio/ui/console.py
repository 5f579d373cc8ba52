"""A Python prompt in the window's own process and thread, so that its edits show at once."""

import ast
import codeop
import io
import re
import rlcompleter
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from itertools import count, takewhile
from typing import Any

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFontDatabase, QKeyEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QVBoxLayout, QWidget

import studio
from studio.ui.session import Session

_FILE = "<console>"
_INDENT = "    "
_MOST_LINES = 5000
_MOST_CHARACTERS = 20_000  # of one command's output
_MOST_PROMPT_LINES = 8
_WELCOME = """\
Names: document, selection, select(*layers), studio, np.
with document.edit("Label") as edit: … is one undo step."""


class Console(QWidget):
    executed = Signal()

    def __init__(self, current_session: Callable[[], Session | None]) -> None:
        super().__init__()
        self._current_session = current_session
        self._names: dict[str, Any] = {"__name__": "__console__", "studio": studio, "np": np}
        self._names["select"] = self._select
        self.output = QPlainTextEdit(_WELCOME, readOnly=True, maximumBlockCount=_MOST_LINES)
        self.output.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.prompt = _Prompt()
        self.prompt.entered.connect(self._execute)
        self.prompt.completion_requested.connect(self._complete)
        self.setFocusProxy(self.prompt)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(8, 0, 8, 6)
        layout.setSpacing(4)
        for widget in (self.output, self.prompt):
            widget.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
            layout.addWidget(widget)
        self.prompt.fit_height()

    def _execute(self, source: str) -> None:
        self._write(">>> " + source.replace("\n", "\n... "))
        self._bind()
        printed = io.StringIO()
        # input() and help() would wait for the terminal, and exit() would close it.
        terminal, sys.stdin = sys.stdin, io.StringIO()
        try:
            with redirect_stdout(printed), redirect_stderr(printed):
                _run(source, self._names)
        except SystemExit:
            printed.write("The console stays open. File > Quit ends Network Studio.")
        except BaseException as error:
            report = traceback.TracebackException.from_exception(error)
            report.stack[:] = [frame for frame in report.stack if frame.filename == _FILE]
            printed.writelines(report.format())
        finally:
            sys.stdin = terminal
            self._unbind()
        self._write(printed.getvalue())
        self.executed.emit()

    def _bind(self) -> None:
        if session := self._current_session():
            layers = [session.real.network[key] for key in session.real_layers(session.selection)]
            self._names.update(document=session.document, selection=layers)

    def _unbind(self) -> None:
        """A closed tab's weights must not stay in memory on the console's account."""
        self._names.update(document=None, selection=[])

    def _select(self, *layers: Any) -> None:
        """Select layers of the network in view, given as names, ids or layers."""
        if session := self._current_session():
            network = session.real.network
            keys = [network[getattr(layer, "id", layer)].id for layer in layers]
            if keys:
                session.go_to(keys[0])
            session.select(node for node in map(session.node_of, keys) if node is not None)
            self._bind()

    def _complete(self, start: str) -> None:
        self._bind()
        completer = rlcompleter.Completer(self._names)
        offers = takewhile(bool, (completer.complete(start, number) for number in count()))
        found = [offer for offer in offers if offer]
        self._unbind()
        shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*found, strict=False))
        self.prompt.insertPlainText("".join(letters[0] for letters in shared)[len(start) :])
        if len(found) > 1:
            self._write("  ".join(offer.rpartition(".")[2] for offer in found))

    def _write(self, text: str) -> None:
        if (excess := len(text) - _MOST_CHARACTERS) > 0:
            half = _MOST_CHARACTERS // 2
            text = f"{text[:half]}\n… {excess:,} characters left out …\n{text[-half:]}"
        if text:
            self.output.appendPlainText(text.rstrip("\n"))
            self.output.moveCursor(QTextCursor.MoveOperation.End)


def _run(source: str, names: dict[str, Any]) -> None:
    """Prints the value of a final expression, and keeps it as `_`."""
    module = ast.parse(source, _FILE)
    last = module.body[-1] if module.body else None
    if isinstance(last, ast.Expr):
        module.body.pop()
    exec(compile(module, _FILE, "exec"), names)
    if isinstance(last, ast.Expr):
        value = eval(compile(ast.Expression(last.value), _FILE, "eval"), names)
        if value is not None:
            names["_"] = value
            print(repr(value))


def _is_unfinished(source: str) -> bool:
    """A block goes on until an empty line."""
    last = source.rpartition("\n")[2]
    if "\n" in source and not last.strip():
        return False
    try:
        return codeop.compile_command(source, _FILE, "exec") is None or last.startswith(_INDENT)
    except (SyntaxError, ValueError, OverflowError):
        return False


class _Prompt(QPlainTextEdit):
    entered = Signal(str)
    completion_requested = Signal(str)  # the dotted name before the cursor

    def __init__(self) -> None:
        super().__init__()
        self._history: list[str] = []
        self._place = 0  # in the history; at its end stands the draft
        self._draft = ""
        self.setPlaceholderText("Python. Enter runs, Tab completes, Up recalls.")
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.blockCountChanged.connect(self.fit_height)

    def fit_height(self) -> None:
        lines = min(self.blockCount(), _MOST_PROMPT_LINES)
        self.setFixedHeight(lines * self.fontMetrics().lineSpacing() + 20)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, cursor = event.key(), self.textCursor()
        line = cursor.block().text()[: cursor.positionInBlock()]
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            shifted = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            if shifted or _is_unfinished(self.toPlainText()):
                indent = line.removesuffix(line.lstrip())
                self.insertPlainText("\n" + indent + _INDENT * line.rstrip().endswith(":"))
            else:
                self._submit()
        elif key == Qt.Key.Key_Tab:
            if name := re.search(r"[A-Za-z_][\w.]*$", line):
                self.completion_requested.emit(name[0])
            else:
                self.insertPlainText(_INDENT)
        elif key == Qt.Key.Key_Up and cursor.blockNumber() == 0:
            self._recall(-1)
        elif key == Qt.Key.Key_Down and cursor.blockNumber() == self.blockCount() - 1:
            self._recall(1)
        else:
            super().keyPressEvent(event)

    def _submit(self) -> None:
        source = self.toPlainText().strip()
        self.clear()
        if source and self._history[-1:] != [source]:
            self._history.append(source)
        self._place = len(self._history)
        if source:
            self.entered.emit(source)

    def _recall(self, step: int) -> None:
        if self._place == len(self._history):
            self._draft = self.toPlainText()
        if 0 <= self._place + step <= len(self._history):
            self._place += step
            self.setPlainText([*self._history, self._draft][self._place])
            self.moveCursor(QTextCursor.MoveOperation.End)
