"""Adds layers where there is room, or into a wire."""

from collections.abc import Callable

from studio.document.layout import Box, face_of
from studio.document.layout.placement import box_above, free_spot
from studio.graph import Connection, InputPort, Layer, OpId, OutputPort, Port, Position
from studio.rewrite import Edit
from studio.ui.canvas.gestures import move_all
from studio.ui.canvas.inserting import room_between
from studio.ui.canvas.stage import Stage


def splice_point(stage: Stage) -> OutputPort | Connection | None:
    """Where the selection says that a new layer goes."""
    session = stage.session
    if session.selected_wire or session.current is None:
        return session.selected_wire
    outputs = stage.model.network.layers[session.current].outputs
    return session.selected_output or next(iter(outputs), None)


def add_layer(
    stage: Stage, op: OpId, at: Position, after: OutputPort | Connection | None = None
) -> None:
    """One undo step. The new layer is then selected and in view."""

    def place(edit: Edit, layer: Layer) -> None:
        if after and layer.input_slots:
            _splice(stage, edit, layer, after, at)
        else:
            _put(stage, edit, layer, at)

    _add(stage, op, place)


def add_wired(stage: Stage, op: OpId, at: Position, other: Port) -> None:
    """A layer at the loose end of a wire from that port."""

    def place(edit: Edit, layer: Layer) -> None:
        end: Port
        if isinstance(other, InputPort):
            edit.rewire(end := layer.outputs[0], other)
        else:
            edit.connect(other, end := InputPort(layer.id, edit.op(layer).data_slot))
        socket = face_of(stage.model, edit.layer(layer)).sockets[end]
        _put(stage, edit, edit.layer(layer), (at[0] - socket.x, at[1] - socket.y))

    _add(stage, op, place)


def _put(stage: Stage, edit: Edit, layer: Layer, at: Position) -> None:
    face = face_of(stage.model, layer)
    wanted = Box.at((round(at[0]), round(at[1])), face.width, face.height)
    edit.move(layer, free_spot(stage.diagram.nodes, wanted))


def _add(stage: Stage, op: OpId, place: Callable[[Edit, Layer], None]) -> None:
    added: list[Layer] = []

    def add(edit: Edit) -> None:
        added.append(edit.add_layer(op))
        place(edit, added[0])

    if stage.session.edit(f"Add {op.name}", add):
        stage.session.select([added[0].id])
        stage.camera.bring_into_view(stage.diagram.box_of(added[0].id))


def _splice(
    stage: Stage, edit: Edit, layer: Layer, after: OutputPort | Connection, at: Position
) -> None:
    diagram = stage.diagram
    source = after.source if isinstance(after, Connection) else after
    edit.splice(layer, after)
    face = face_of(stage.model, edit.layer(layer))
    above = diagram.nodes.boxes[diagram.node_of(source.layer)]
    users = [diagram.nodes.boxes[user] for user in edit.network.successors(layer.id)]
    if source.layer in diagram.hosts:  # the constant moves into a row of the new layer
        edit.move(
            layer, free_spot(diagram.nodes, box_above(above, face, diagram.across), may_sink=False)
        )
        return
    near = None
    if isinstance(after, Connection):
        # Between the two ends of a chain the new node keeps the column; a branch has its own.
        branches = len(edit.network.targets_of(source)) > 1
        alone = users and len(edit.network.incoming(after.target.layer)) == 1
        column = users[0].centre if branches and alone else at if branches else above.centre
        x, y = (at[0], column[1]) if diagram.across else (column[0], at[1])
        near = round(x), round(y)
    centre, pushed = room_between(stage, face, above, users, near)
    stage.unchosen.add((layer.id, centre))
    move_all(edit, {**pushed, layer.id: centre})
