"""One open document as the widgets share it: the scope in view, the selection and the problems."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from studio.document import Changed, Document
from studio.document.scopes import BodyScope, Scope
from studio.errors import LayerError, StudioError
from studio.graph import Connection, Diagnostic, LayerId, OutputPort, Port, Severity
from studio.ops import Analysed
from studio.rewrite import Edit


class Session(QObject):
    """Widgets hold ids, never layers, and change the document only through `edit`.

    Ids, the selection, the problems and edits are all those of `scope`.
    """

    changed = Signal(object)  # Changed, in the terms of the whole document
    trail_edited = Signal(object)  # a Changed for each scope of `trail`
    scope_changed = Signal()  # another scope is in view
    selection_changed = Signal()
    problems_changed = Signal()
    reveal_requested = Signal(object)  # Port | LayerId: bring it into view and point at it
    refused = Signal(str)  # why an edit was not made

    def __init__(self, document: Document, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.document = document
        self.bodies: list[BodyScope] = []  # those entered, outermost first
        self.selection: tuple[LayerId, ...] = ()
        self.selected_wire: Connection | None = None
        self.selected_output: OutputPort | None = None  # if the user picked one port or wire
        self.arranged_by_hand = False  # so a save in a format without positions loses something
        self._run_error: Diagnostic | None = None
        document.subscribe(self._document_changed)

    @property
    def trail(self) -> list[Scope]:
        return [self.document, *self.bodies]

    @property
    def scope(self) -> Scope:
        return self.bodies[-1] if self.bodies else self.document

    @property
    def model(self) -> Analysed:
        return self.scope.analysis

    @property
    def can_enter(self) -> bool:
        return self.current is not None and bool(self.model.network[self.current].bodies)

    def enter(self, layer: LayerId | None, key: str | None = None) -> None:
        """Show a body of the layer, by default its first."""
        if layer is not None and (bodies := self.model.network[layer].bodies):
            self.select([])
            self.bodies.append(BodyScope(self.scope, layer, key or next(iter(bodies))))
            self._announce_scope()

    def leave(self) -> None:
        self.leave_to(max(len(self.bodies) - 1, 0))

    def leave_to(self, depth: int) -> None:
        """Keep so many bodies open. The layer that was left is then selected."""
        if left := self.bodies[depth:]:
            self.select([])
            del self.bodies[depth:]
            self._announce_scope()
            self.select([left[0].owner])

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
            with self.scope.edit(label) as edit:
                change(edit)
                moved = any(after for _, after in edit.changes.positions.values())
        except StudioError as error:
            self.refused.emit(str(error))
            return False
        self.arranged_by_hand |= moved
        return True

    def problems(self) -> list[Diagnostic]:
        """The diagnostics, after the last run's error if the model has not changed since."""
        found = self.model.diagnostics
        if self.bodies and not any(item.severity is Severity.ERROR for item in found):
            # A body that is sound in itself may not fit its layer, or get nothing from it.
            body = self.bodies[-1]
            outer = body.parent.analysis.results[body.owner].diagnostics
            found = [*(replace(item, where=None) for item in outer), *found]
        return [*filter(None, [self._shown_run_error]), *found]

    def problems_of(self, layer: LayerId) -> tuple[Diagnostic, ...]:
        found = self._shown_run_error, *self.model.results[layer].diagnostics
        return tuple(item for item in found if item and item.layer == layer)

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

    @property
    def _shown_run_error(self) -> Diagnostic | None:
        """Its place is a layer of the outermost network."""
        error = self._run_error
        return replace(error, where=None) if error and self.bodies else error

    def _announce_scope(self) -> None:
        self.scope_changed.emit()
        self.problems_changed.emit()

    def _catch_up(self, event: Changed) -> list[Changed]:
        """Stops at the first body that is gone."""
        events = [event]
        for body in self.bodies:
            if not body.exists:
                break
            events.append(body.catch_up())
        return events

    def _set_selection(
        self, layers: tuple[LayerId, ...], wire: Connection | None, output: OutputPort | None
    ) -> None:
        if (layers, wire, output) != (self.selection, self.selected_wire, self.selected_output):
            self.selection, self.selected_wire, self.selected_output = layers, wire, output
            self.selection_changed.emit()

    def _document_changed(self, event: Changed) -> None:
        events = self._catch_up(event)
        before = self.selection, self.selected_wire, self.selected_output
        if evicted := len(events) < len(self.trail):
            del self.bodies[len(events) - 1 :]
            self.selection, self.selected_wire, self.selected_output = (), None, None
        network = self.scope.network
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
        self.trail_edited.emit(events)
        if evicted:
            self.scope_changed.emit()
        self.changed.emit(event)
        if before != (self.selection, self.selected_wire, self.selected_output):
            self.selection_changed.emit()
        if event.change.affects_model:
            self.problems_changed.emit()
