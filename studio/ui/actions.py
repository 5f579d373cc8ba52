"""Every command of the window, in one table: its menu, text, keys, icon and when it applies."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from studio.document.templates import TEMPLATES
from studio.ui.help import search_commands, show_about, show_shortcuts
from studio.ui.layout_actions import layout_commands
from studio.ui.wiring_commands import CHANGING, CLIPBOARD, FOLLOWING, CanvasCommand

if TYPE_CHECKING:
    from studio.ui.window import MainWindow
    from studio.ui.workspace import Workspace


@dataclass(frozen=True)
class Command:
    name: str
    text: str
    perform: Callable[[MainWindow], object]
    keys: tuple[str, ...] = ()
    icon: str = ""
    applies: Callable[[MainWindow], object] = lambda _: True
    on_canvas: bool = False  # its keys work only while the canvas has the focus
    checked: Callable[[MainWindow], object] | None = None  # for one that switches something


def _on_document(
    name: str,
    text: str,
    perform: Callable[[Workspace], object],
    keys: tuple[str, ...] = (),
    icon: str = "",
    applies: Callable[[Workspace], object] = lambda _: True,
) -> Command:
    return Command(
        name,
        text,
        lambda window: window.workspace and perform(window.workspace),
        keys,
        icon,
        lambda window: window.workspace and applies(window.workspace),
    )


def _on_canvas(commands: tuple[CanvasCommand, ...]) -> list[Command]:
    return [
        replace(_on_document(name, text, perform, (key,), "", applies), on_canvas=True)
        for name, text, key, perform, applies in commands
    ]


def _switch(command: Command, is_on: Callable[[Workspace], object]) -> Command:
    return replace(command, checked=lambda window: window.workspace and is_on(window.workspace))


def _has_document(window: MainWindow) -> bool:
    return window.workspace is not None


def _has_tabs(window: MainWindow) -> bool:
    return window.tabs.count() > 1


def _close_tab(window: MainWindow) -> None:
    if window.workspace:
        window.close_tab(window.workspace)


def _choose_provider(workspace: Workspace) -> None:
    from studio.ui.providers import ProviderChooser

    ProviderChooser(workspace)


def _compare(window: MainWindow) -> None:
    from studio.ui.diff.window import choose_and_compare

    choose_and_compare(window)


def _surgery(name: str, text: str, keys: str = "", needs_selection: bool = False) -> Command:
    """`name` is that of its plan in studio.ui.surgery. All work on the outermost network."""

    def applies(window: MainWindow) -> bool:
        if window.workspace is None or (session := window.workspace.session).bodies:
            return False
        return bool(session.selection or session.selected_output or not needs_selection)

    shortcuts = (keys,) if keys else ()
    return Command(name, text, lambda window: window.operate(name), shortcuts, "", applies)


def _export_picture(window: MainWindow) -> None:
    from studio.ui.picture_export import choose_and_export_picture

    choose_and_export_picture(window)


def _template(name: str) -> Command:
    text = f"{TEMPLATES[name].title} Template"
    return Command(f"template_{name}", text, lambda w: w.files.open_template(name), icon=name)


# None is a separator.
NEW_MENU: list[Command | None] = [
    Command("new", "&New ONNX Network", lambda w: w.files.new("onnx"), ("Ctrl+N",), "new"),
    Command("new_ir", "New OpenVINO &IR v7", lambda w: w.files.new("ie")),
    Command("new_ir11", "New Open&VINO IR v11", lambda w: w.files.new("openvino")),
    Command("new_cntk1", "New CNTK v&1", lambda w: w.files.new("cntk1")),
    Command("new_cntk2", "New CNTK v&2", lambda w: w.files.new("cntk2")),
    None,
    *map(_template, TEMPLATES),
]
MENUS: dict[str, list[Command | None]] = {
    "&File": [
        Command("open", "&Open…", lambda w: w.files.choose_and_open(), ("Ctrl+O",), "open"),
        Command("example", "Open E&xample", lambda w: w.files.open_example()),
        None,
        Command("save", "&Save", lambda w: w.files.save(), ("Ctrl+S",), "save", _has_document),
        Command(
            "save_as",
            "Save &As…",
            lambda w: w.files.save_as(),
            ("Ctrl+Shift+S",),
            "",
            _has_document,
        ),
        Command(
            "export",
            "&Export…",
            lambda w: w.files.choose_and_export(),
            ("Ctrl+E",),
            "export",
            _has_document,
        ),
        Command("export_picture", "Export &Picture…", _export_picture, applies=_has_document),
        Command("compare", "Compare &With…", _compare, ("Ctrl+Shift+D",), "", _has_document),
        None,
        Command("close", "&Close", _close_tab, ("Ctrl+W",), "", _has_document),
        Command("quit", "&Quit", lambda w: w.close(), ("Ctrl+Q",)),
    ],
    "&Edit": [
        _on_document(
            "undo",
            "&Undo",
            lambda w: w.document.undo(),
            ("Ctrl+Z",),
            "undo",
            lambda w: w.document.history.last_done,
        ),
        _on_document(
            "redo",
            "&Redo",
            lambda w: w.document.redo(),
            ("Ctrl+Shift+Z", "Ctrl+Y"),
            "redo",
            lambda w: w.document.history.last_undone,
        ),
        None,
        *_on_canvas(CLIPBOARD),
        None,
        # The canvas takes Tab itself; elsewhere Tab moves the focus.
        _on_document("add", "&Add Layer…\tTab", lambda w: w.ask_for_op()),
        _on_document(
            "delete",
            "&Delete",
            lambda w: w.delete(),
            ("Del",),
            "",
            lambda w: (
                w.session.selection or w.session.selected_wire or w.canvas.selected_annotation
            ),
        ),
        _on_document(
            "join",
            "Delete and &Join",
            lambda w: w.delete_and_join(),
            ("Ctrl+Del",),
            "",
            lambda w: w.session.selection,
        ),
        *_on_canvas(CHANGING),
        None,
        *_on_canvas(FOLLOWING),
        _on_document(
            "fix",
            "Fi&x Problem",
            lambda w: w.fixer.fix_selection(),
            ("Ctrl+.",),
            applies=lambda w: w.session.selection,
        ),
        _on_document("select_all", "Select A&ll", lambda w: w.canvas.select_all(), ("Ctrl+A",)),
        _on_document("find", "&Find…", lambda w: w.ask_for_layer(), ("Ctrl+F",), "find"),
        None,
        Command(
            "downgrade",
            "Downgrade to &Opset 1",
            lambda w: w.files.downgrade(),
            applies=lambda w: w.workspace and w.workspace.document.network.dialect == "openvino",
        ),
    ],
    "&Model": [
        _surgery("replace", "Find and &Replace…", "Ctrl+H"),
        _surgery("groups", "Node &Groups…", needs_selection=True),
        _surgery("prune", "&Prune…"),
        None,
        _surgery("clone", "&Clone…", "Ctrl+Alt+D", needs_selection=True),
        _surgery("clone_from", "Clone from &Another Model…"),
        _surgery("extract", "E&xtract…", needs_selection=True),
        _surgery("make_input", "Make &Input…", needs_selection=True),
        _surgery("make_output", "Make &Output…", needs_selection=True),
        _surgery("delete_tail", "Delete &Tail…", needs_selection=True),
        _surgery("reshape", "Input Shapes and &Batch…"),
        None,
        _surgery("reinitialise", "Re-initialise &Weights…"),
        _surgery("freeze", "&Freeze Weights…"),
        _surgery("unfreeze", "&Unfreeze Weights…"),
        _surgery("share", "&Share Weights…", needs_selection=True),
        _surgery("unshare", "Uns&hare Weights…"),
        Command(
            "export_weights",
            "&Export Weights…",
            lambda w: w.files.choose_and_export_weights(),
            applies=_has_document,
        ),
        _surgery("import_weights", "I&mport Weights…"),
        None,
        _surgery("fold_constants", "Fo&ld Constants…"),
        _surgery("fold_batch_norm", "Fold Batch &Normalisation…"),
        _surgery("drop_identities", "&Drop Identities…"),
    ],
    "&Layout": layout_commands(_on_document),
    "&View": [
        _on_document("zoom_in", "Zoom &In", lambda w: w.canvas.zoom_in(), ("Ctrl++", "Ctrl+=")),
        _on_document("zoom_out", "Zoom &Out", lambda w: w.canvas.zoom_out(), ("Ctrl+-",)),
        _on_document("zoom_reset", "&Actual Size", lambda w: w.canvas.set_zoom(1.0), ("Ctrl+1",)),
        _on_document("fit", "&Fit to Window", lambda w: w.canvas.fit(), ("Ctrl+0",), "fit"),
        None,
        # The canvas takes Enter and Backspace itself; fields need them too.
        _on_document(
            "enter",
            "&Go Inside\tEnter",
            lambda w: w.session.enter(w.session.current),
            applies=lambda w: w.session.can_enter,
        ),
        _on_document(
            "leave",
            "Go O&ut",
            lambda w: w.session.leave(),
            ("Alt+Up",),
            applies=lambda w: w.session.trail[1:],
        ),
        _on_document("group", "Group by &Name", lambda w: w.regrouping.toggle(), ("Ctrl+G",)),
        None,
    ],
    "&Run": [
        _on_document("run", "&Run", lambda w: w.run(), ("F5",), "run"),
        _on_document(
            "reset_state",
            "Reset &State",
            lambda w: w.document.reset_state(),
            applies=lambda w: w.document.analysis.dialect.has_state,
        ),
        _on_document("provider", "Execution &Provider…", _choose_provider),
        Command("cancel", "&Cancel\tEsc", lambda w: w.cancel(), (), "stop", lambda w: w.busy),
        None,
        _switch(
            _on_document("live", "&Live", lambda w: w.debugger.toggle_live(), ("F6",), "live"),
            lambda w: w.debugger.live.enabled,
        ),
        _switch(
            _on_document(
                "run_times", "Colour by Run &Time", lambda w: w.debugger.toggle_run_times()
            ),
            lambda w: w.debugger.run_times.enabled,
        ),
        _on_document(
            "first_nan",
            "Find First &NaN or Infinity",
            lambda w: w.debugger.find_non_finite(),
            ("F8",),
        ),
        None,
        _switch(
            _on_document(
                "pin",
                "&Pin Tensor",
                lambda w: w.tensors.toggle_pin(),
                ("Ctrl+Shift+K",),
                applies=lambda w: w.tensors.pin_button.isEnabled(),
            ),
            lambda w: w.tensors.pins.pinned,
        ),
        _on_document(
            "save_tensor",
            "Sa&ve Tensor…",
            lambda w: w.tensors.save(),
            applies=lambda w: w.tensors.pins.current,
        ),
        _on_document(
            "labels",
            "Load La&bels…",
            lambda w: w.tensors.choose_labels(),
            applies=lambda w: w.tensors.pins.current,
        ),
    ],
    "&Window": [
        Command(
            "next_tab",
            "&Next Tab",
            lambda w: w.tabs.step(1),
            ("Ctrl+Tab", "Ctrl+PgDown"),
            "",
            _has_tabs,
        ),
        Command(
            "previous_tab",
            "Pre&vious Tab",
            lambda w: w.tabs.step(-1),
            ("Ctrl+Shift+Tab", "Ctrl+PgUp"),
            "",
            _has_tabs,
        ),
        None,
        Command(
            "console",
            "Python &Console",
            lambda w: w.toggle_console(),
            ("Ctrl+`",),
            "",
            _has_document,
        ),
        None,
        Command("reset_layout", "&Reset Layout", lambda w: w.docks.reset(), applies=_has_document),
    ],
    "&Help": [
        Command("commands", "Search &Commands…", search_commands, ("Ctrl+Shift+P",)),
        Command("shortcuts", "&Keyboard Shortcuts", show_shortcuts, ("F1",)),
        None,
        Command("about", "&About Network Studio", show_about),
    ],
}

TOOLBAR = (
    "new",
    "open",
    "save",
    "export",
    None,
    "undo",
    "redo",
    None,
    "find",
    "fit",
    "arrange",
    None,
    "run",
    "live",
    "cancel",
)
CANVAS_MENU = (
    "add",
    None,
    *(each.name for each in CLIPBOARD),
    None,
    "delete",
    "join",
    "rename",
    "bypass",
    None,
    "upstream",
    "downstream",
    "wire_start",
    "wire_end",
    None,
    "enter",
    "leave",
    None,
    "add_frame",
    "add_note",
    "colour_note",
    None,
    "fit",
    "arrange",
    "arrange_selection",
)
