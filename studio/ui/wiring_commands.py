"""The commands for the clipboard and for wires, as the menus list them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from studio.ui.workspace import Workspace


class CanvasCommand(NamedTuple):
    """Its key works only while the canvas has the focus, since panels have uses for it too."""

    name: str
    text: str
    key: str
    perform: Callable[[Workspace], object]
    applies: Callable[[Workspace], object] = lambda _: True


def _layers(workspace: Workspace) -> object:
    return workspace.session.selection


def _wire(workspace: Workspace) -> object:
    return workspace.session.selected_wire


def _one(workspace: Workspace) -> object:
    return workspace.session.current is not None


def _anything(workspace: Workspace) -> object:
    return _layers(workspace) or _wire(workspace)


_C = CanvasCommand
CLIPBOARD = (
    _C("cut", "Cu&t", "Ctrl+X", lambda w: w.wiring.cut(), _layers),
    _C("copy", "&Copy", "Ctrl+C", lambda w: w.wiring.copy(), _layers),
    _C("paste", "&Paste", "Ctrl+V", lambda w: w.wiring.paste()),
    _C("duplicate", "Dupl&icate", "Ctrl+D", lambda w: w.wiring.duplicate(), _layers),
)
CHANGING = (
    _C("rename", "Re&name", "F2", lambda w: w.wiring.rename(), _one),
    _C(
        "bypass",
        "&Bypass",
        "M",
        lambda w: w.wiring.toggle_bypass(),
        lambda w: _layers(w) and not w.session.bodies,
    ),
    _C("cut_wires", "Cut &Wires", "K", lambda w: w.canvas.arm_knife()),
)
FOLLOWING = (
    _C("upstream", "Select Upstream", "Ctrl+[", lambda w: w.wiring.select_stream(True), _anything),
    _C(
        "downstream",
        "Select Downstream",
        "Ctrl+]",
        lambda w: w.wiring.select_stream(False),
        _anything,
    ),
    _C(
        "next_wire",
        "Select Ne&xt Wire",
        "W",
        lambda w: w.wiring.next_wire(),
        lambda w: _one(w) or _wire(w),
    ),
    _C("wire_start", "Go to Wire's &Start", "[", lambda w: w.wiring.jump(True), _wire),
    _C("wire_end", "Go to Wire's &End", "]", lambda w: w.wiring.jump(False), _wire),
)
