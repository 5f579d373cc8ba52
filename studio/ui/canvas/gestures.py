"""What the mouse does between a press and its release. Points are those of the widget."""

from collections.abc import Mapping

from PySide6.QtCore import QPointF

from studio.document.layout import Box
from studio.document.layout.annotations import store
from studio.document.layout.direction import turned
from studio.graph import LayerId, OutputPort, Position
from studio.rewrite import Edit
from studio.ui.canvas.inserting import Insertion, clear_of_others
from studio.ui.canvas.stage import Hit, Stage

MAX_LIVE_NODES = 150  # more than these are dragged as outlines
_SNAP_PIXELS = 7


class Gesture:
    """Ends in one of three ways: `click` if the mouse hardly moved, `drop`, or `cancel`."""

    scrolls_at_edge = True

    def __init__(self, stage: Stage, start: QPointF) -> None:
        self.stage = stage
        self.start = start
        self.origin = stage.camera.to_diagram(start)

    def drag(self, to: QPointF) -> None:
        raise NotImplementedError

    def click(self) -> None:
        pass

    def drop(self) -> None:
        pass

    def cancel(self) -> None:
        pass


class Pan(Gesture):
    """With a `hit`, a click selects that wire, or else nothing."""

    scrolls_at_edge = False

    def __init__(self, stage: Stage, start: QPointF, hit: Hit | None = None) -> None:
        super().__init__(stage, start)
        self._last, self._hit = start, hit

    def drag(self, to: QPointF) -> None:
        self.stage.camera.pan(to - self._last)
        self._last = to

    def click(self) -> None:
        if self._hit:
            select_hit(self.stage, self._hit)


class BoxSelect(Gesture):
    """Adds to the selection."""

    def drag(self, to: QPointF) -> None:
        marks = self.stage.marks
        marks.selection_box = Box.around([self.origin, self.stage.camera.to_diagram(to)])

    def drop(self) -> None:
        if box := self.stage.marks.selection_box:
            session = self.stage.session
            session.select([*session.selection, *sorted(self.stage.diagram.nodes.within(box))])


class Move(Gesture):
    """Starts on a node or a row. Ctrl toggles it in the selection, and Shift adds it."""

    def __init__(
        self, stage: Stage, start: QPointF, layer: LayerId, toggles: bool, adds: bool
    ) -> None:
        super().__init__(stage, start)
        self._layer, self._node = layer, stage.diagram.node_of(layer)
        self._extends = toggles or adds
        self._deselects = toggles and layer in stage.selected
        self._homes: dict[LayerId, Box] = {}
        self._columns: list[float] = []
        self._offset = 0.0, 0.0
        self._insertion: Insertion | None = None
        # A press on what is selected may be the start of dragging it all, so it changes nothing.
        if self._extends:
            stage.session.select([*stage.session.selection, layer])
        elif stage.selected.isdisjoint({layer, self._node}):
            stage.session.select([layer])

    def click(self) -> None:
        session = self.stage.session
        if self._deselects:
            session.select(layer for layer in session.selection if layer != self._layer)
        elif not self._extends:
            session.select([self._layer])

    def drag(self, to: QPointF) -> None:
        if not self._homes:
            self._pick_up()
        camera = self.stage.camera
        x, y = camera.to_diagram(to)
        sideways = self.stage.diagram.across
        across, along = turned((round(x - self.origin[0]), round(y - self.origin[1])), sideways)
        home = self._column_of(self._node, self._homes[self._node])
        aligned = min(
            (x - home for x in self._columns), key=lambda x: abs(x - across), default=across
        )
        snaps = abs(aligned - across) * camera.zoom <= _SNAP_PIXELS
        self._offset = turned((aligned if snaps else across, along), sideways)
        if self._insertion:
            self._insertion.aim(self._homes[self._node].moved(*self._offset))
            self._show(self._destinations())
            self._insertion.preview()
            ends, boxes = self._insertion.wire or (), self.stage.diagram.nodes.boxes
            self._columns = [self._column_of(port.layer, boxes[port.layer]) for port in ends]
        elif len(self._homes) <= MAX_LIVE_NODES:
            self._show(self._destinations())
        else:
            self.stage.marks.ghosts = [self._outline.moved(*self._offset)]

    def drop(self) -> None:
        wire = self._insertion.wire if self._insertion else None

        def change(edit: Edit) -> None:
            self._put_down(edit)
            if wire:
                edit.splice(self._node, wire)
                move_all(edit, clear_of_others(self.stage, self._node, wire))

        if not self.stage.session.edit("Splice" if wire else "Move", change):
            self.cancel()

    def cancel(self) -> None:
        if len(self._homes) <= MAX_LIVE_NODES:
            self._show(self.stage.model.network.positions)

    def _pick_up(self) -> None:
        diagram, network = self.stage.diagram, self.stage.model.network
        nodes = {self._node, *map(diagram.node_of, self.stage.selected)}
        self._homes = {layer: diagram.nodes.boxes[layer] for layer in nodes}
        self._insertion = Insertion.of(self.stage, self._node) if len(nodes) == 1 else None
        self._outline = Box.union(self._homes.values())
        # Lining up with a neighbour makes the wire to it straight.
        wired = {*network.predecessors(self._node), *network.successors(self._node)} - nodes
        self._columns = [
            self._column_of(key, diagram.nodes.boxes[key]) for key in wired if key in diagram.faces
        ]

    def _column_of(self, layer: LayerId, box: Box) -> float:
        diagram = self.stage.diagram
        return box.turned(diagram.across).centre[0] + diagram.faces[layer].spine

    def _put_down(self, edit: Edit) -> None:
        """Nodes that are brought into a frame from outside join it."""
        centres, annotations = self._destinations(), self.stage.diagram.annotations
        move_all(edit, centres)
        for key, box in annotations.boxes.items():
            frame = annotations.items[key]
            enters = box.contains(centres[self._node]) and not box.contains(self.origin)
            if enters and frame.is_frame and centres.keys().isdisjoint(frame.members):
                store(edit, [frame._replace(members=(*frame.members, *sorted(centres)))])

    def _destinations(self) -> dict[LayerId, Position]:
        return {layer: box.moved(*self._offset).centre for layer, box in self._homes.items()}

    def _show(self, positions: Mapping[LayerId, Position]) -> None:
        self.stage.diagram.move(self._homes.keys(), positions)
        self.stage.forget_labels()


def select_hit(stage: Stage, hit: Hit) -> None:
    """Select just this. An output port or a shape stands for its tensor."""
    port = hit.port or (hit.label.ports[0] if hit.label else None)
    if hit.wire:
        stage.session.select_wire(hit.wire)
    elif port:
        stage.session.select([port.layer], port if isinstance(port, OutputPort) else None)
    else:
        stage.session.select([] if hit.layer is None else [hit.layer])


def move_all(edit: Edit, positions: Mapping[LayerId, Position]) -> None:
    for layer, centre in positions.items():
        edit.move(layer, centre)
