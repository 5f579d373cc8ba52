"""One open document as the widgets share it: its changes, the selection and the problems."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QObject, Signal

from studio.document import Changed, Document
from studio.errors import LayerError, StudioError
from studio.graph import Connection, Diagnostic, LayerId, OutputPort, Port, Severity
from studio.rewrite import Edit


class Session(QObject):
    """Widgets hold ids, never layers, and change the document only through `edit`."""

    changed = Signal(object)  # Changed
    selection_changed = Signal()
    problems_changed = Signal()
    reveal_requested = Signal(object)  # Port | LayerId: bring it into view and point at it
    refused = Signal(str)  # why an edit was not made

    def __init__(self, document: Document, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.document = document
        self.selection: tuple[LayerId, ...] = ()
        self.selected_wire: Connection | None = None
        self.selected_output: OutputPort | None = None  # if the user picked one port or wire
        self.arranged_by_hand = False  # so a save in a format without positions loses something
        self._run_error: Diagnostic | None = None
        document.subscribe(self._document_changed)

    @property
    def current(self) -> LayerId | None:
        """The selected layer, if there is just one."""
        return self.selection[0] if len(self.selection) == 1 else None

    def select(self, layers: Iterable[LayerId], output: OutputPort | None = None) -> None:
        self._set_selection(tuple(dict.fromkeys(layers)), None, output)

    def select_wire(self, wire: Connection) -> None:
        self._set_selection((), wire, wire.source)

    def reveal(self, where: Port | LayerId) -> None:
        self.select([where.layer if isinstance(where, tuple) else where])
        self.reveal_requested.emit(where)

    def edit(self, label: str, change: Callable[[Edit], object]) -> bool:
        """Make one undo step. A refusal changes nothing and is shown to the user."""
        try:
            with self.document.edit(label) as edit:
                change(edit)
        except StudioError as error:
            self.refused.emit(str(error))
            return False
        self.arranged_by_hand |= any(after for _, after in edit.changes.positions.values())
        return True

    def problems(self) -> list[Diagnostic]:
        """The diagnostics, after the last run's error if the model has not changed since."""
        return [*filter(None, [self._run_error]), *self.document.diagnostics]

    def problems_of(self, layer: LayerId) -> tuple[Diagnostic, ...]:
        found = self.document.analysis.results[layer].diagnostics
        return tuple(item for item in (self._run_error, *found) if item and item.layer == layer)

    def set_run_error(self, error: StudioError | None) -> None:
        layer = error.layer if isinstance(error, LayerError) else None
        place = layer if layer in self.document.network.layers else None
        self._run_error = (
            Diagnostic(Severity.ERROR, "run-failed", place, str(error)) if error else None
        )
        self.problems_changed.emit()

    def close(self) -> None:
        self.document.unsubscribe(self._document_changed)
        self.document.close()

    def _set_selection(
        self, layers: tuple[LayerId, ...], wire: Connection | None, output: OutputPort | None
    ) -> None:
        if (layers, wire, output) != (self.selection, self.selected_wire, self.selected_output):
            self.selection, self.selected_wire, self.selected_output = layers, wire, output
            self.selection_changed.emit()

    def _document_changed(self, event: Changed) -> None:
        network = self.document.network
        before = self.selection, self.selected_wire, self.selected_output
        # No listener may ever see a selection that names what is gone.
        self.selection = tuple(layer for layer in self.selection if layer in network.layers)
        wire, output = self.selected_wire, self.selected_output
        if wire and network.source_of(wire.target) != wire.source:
            self.selected_wire = self.selected_output = None
        owner = network.layers.get(output.layer) if output else None
        if owner is None or output not in owner.outputs:
            self.selected_output = None
        if event.change.affects_model:
            self._run_error = None
        self.changed.emit(event)
        if before != (self.selection, self.selected_wire, self.selected_output):
            self.selection_changed.emit()
        if event.change.affects_model:
            self.problems_changed.emit()
