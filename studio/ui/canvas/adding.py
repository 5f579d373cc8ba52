"""Adds layers where there is room, or into a wire."""

from studio.document.layout import Box, face_of
from studio.document.layout.placement import box_above, free_spot
from studio.document.layout.splicing import make_room
from studio.graph import Connection, Layer, OpId, OutputPort, Position
from studio.rewrite import Edit
from studio.ui.canvas.gestures import move_all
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
    added: list[Layer] = []

    def add(edit: Edit) -> None:
        layer = edit.add_layer(op)
        added.append(layer)
        if after and layer.input_slots:
            _splice(stage, edit, layer, after, at)
        else:
            face = face_of(stage.model, layer)
            wanted = Box.at((round(at[0]), round(at[1])), face.width, face.height)
            edit.move(layer, free_spot(stage.diagram.nodes, wanted))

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
        edit.move(layer, free_spot(diagram.nodes, box_above(above, face), may_sink=False))
        return
    near = None
    if isinstance(after, Connection):
        # Between the two ends of a chain the new node keeps the column; a branch has its own.
        branches = len(edit.network.targets_of(source)) > 1
        alone = users and len(edit.network.incoming(after.target.layer)) == 1
        column = (
            users[0].centre[0] if branches and alone else at[0] if branches else above.centre[0]
        )
        near = round(column), round(at[1])
    centre, pushed = make_room(diagram.nodes, face, above, users, near)
    move_all(edit, {**pushed, layer.id: centre})
