"""What the wiring commands do to one document."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QObject

from studio.document.fitting import fitting_ops
from studio.graph import InputPort, LayerId, Port, Position
from studio.graph.bypassed import is_bypassed
from studio.graph.traversal import downstream, upstream
from studio.ops import Op
from studio.rewrite import Edit
from studio.rewrite.bypassing import bypass, restore
from studio.ui.canvas import Canvas
from studio.ui.canvas.adding import add_wired
from studio.ui.canvas.renaming import NameField
from studio.ui.canvas.tooltips import port_name
from studio.ui.clipboard import LayerClipboard
from studio.ui.picker import Choice, Picker
from studio.ui.search import find_ops
from studio.ui.theme import category_icon


class WiringTools(QObject):
    def __init__(self, canvas: Canvas, picker: Picker, ops: Sequence[Op]) -> None:
        super().__init__(canvas)
        self._canvas, self._picker, self._ops = canvas, picker, ops
        self._session = canvas.stage.session
        self._clipboard = LayerClipboard(self._session, self)
        self.name_field = NameField(canvas, self._session)
        self._pivot: LayerId | None = None  # the layer whose wires are stepped through
        self._session.wire_dropped.connect(self._offer_ops)

    def copy(self) -> None:
        self._clipboard.copy()

    def cut(self) -> None:
        def remove(edit: Edit) -> None:
            for layer in self._session.selection:
                if layer in edit.network.layers:  # a constant may have gone with its consumer
                    edit.remove_layer(layer)

        if self._clipboard.copy():
            self._session.edit("Cut", remove)

    def paste(self) -> None:
        self._clipboard.paste(self._canvas.stage, self._canvas.pointed_at())

    def duplicate(self) -> None:
        self._clipboard.duplicate(self._canvas.stage, self._canvas.pointed_at())

    def rename(self) -> None:
        if self._session.current is not None:
            self.name_field.open_on(self._session.current)

    def toggle_bypass(self) -> None:
        """If all the selected layers are bypassed they return. Otherwise all are bypassed."""
        network, diagram = self._session.model.network, self._canvas.stage.diagram
        layers = list(dict.fromkeys(map(diagram.node_of, self._session.selection)))
        active = [layer for layer in layers if not is_bypassed(network, layer)]

        def toggle(edit: Edit) -> None:
            for layer in active or layers:
                (bypass if active else restore)(edit, layer)

        self._session.edit("Bypass" if active else "End Bypass", toggle)

    def select_stream(self, up: bool) -> None:
        session, hosts = self._session, self._canvas.stage.diagram.hosts
        wire = session.selected_wire
        roots = [(wire.source if up else wire.target).layer] if wire else session.selection
        reached = (upstream if up else downstream)(session.model.network, roots)
        session.select([*roots, *sorted(reached - hosts.keys())])

    def next_wire(self) -> None:
        """Steps through the wires of the selected layer."""
        session, hosts = self._session, self._canvas.stage.diagram.hosts
        network, current = session.model.network, session.selected_wire
        if current is None:
            self._pivot = session.current
        elif self._pivot not in (current.source.layer, current.target.layer):
            self._pivot = current.target.layer
        if self._pivot is not None:
            wires = network.incoming(self._pivot) + network.outgoing(self._pivot)
            if wires := [wire for wire in wires if wire.source.layer not in hosts]:
                place = wires.index(current) + 1 if current in wires else 0
                session.select_wire(wires[place % len(wires)])

    def jump(self, to_source: bool) -> None:
        """The wire stays selected, so that one can go back and forth."""
        if wire := self._session.selected_wire:
            self._session.reveal_requested.emit(wire.source if to_source else wire.target)

    def _offer_ops(self, port: Port, at: Position) -> None:
        stage, model = self._canvas.stage, self._session.model
        ops = fitting_ops(model, port, self._ops)

        def search(query: str) -> list[Choice]:
            return [
                Choice(
                    category_icon(op.category.name),
                    op.id.name,
                    " · ".join(filter(None, [op.id.domain, op.category])),
                    partial(add_wired, stage, op.id, at, port),
                )
                for op in find_ops(query, ops)
            ]

        if isinstance(port, InputPort):
            prompt = f"Add a layer that feeds {port_name(model, port)}"
        else:
            prompt = f"Add a layer that takes {model.type(port)}"
        self._picker.ask(prompt, search, stage.camera.to_widget(at).toPoint())
