"""Makes room for a layer that is spliced into a wire."""

from collections.abc import Sequence

from studio.document.layout.arrangement import RANK_GAP
from studio.document.layout.boxes import Box, BoxIndex
from studio.document.layout.faces import Face
from studio.document.layout.placement import box_below, free_spot
from studio.graph import LayerId, Position

# Moving more nodes than this would be felt, so the new one then goes beside the chain.
_MAX_PUSHED = 1500


def make_room(
    nodes: BoxIndex[LayerId], face: Face, source: Box, users: Sequence[Box], wanted: Position | None
) -> tuple[Position, dict[LayerId, Position]]:
    """The new node's centre, near `wanted` if given, and the new centres of those it pushes."""
    box = box_below(source, face)
    if wanted:
        box = box.moved(wanted[0] - box.centre[0], 0)
    ceiling = min((user.top for user in users if user.top >= source.bottom), default=None)
    if ceiling is None:
        return free_spot(nodes, box, may_sink=False), {}
    slack = ceiling - RANK_GAP - box.bottom
    if slack >= 0:
        sink = min(max(wanted[1] - box.centre[1], 0), slack) if wanted else 0
        return free_spot(nodes, box.moved(0, sink), may_sink=False), {}

    # All that is lower moves as one, which keeps ranks level and cannot make an overlap.
    lower = {key: other for key, other in nodes.boxes.items() if other.top >= source.bottom}
    if len(lower) > _MAX_PUSHED:
        return free_spot(nodes, box, may_sink=False), {}
    push = box.bottom + RANK_GAP - min(other.top for other in lower.values())
    staying: BoxIndex[LayerId] = BoxIndex()
    for key in nodes.boxes.keys() - lower.keys():
        if nodes.boxes[key].bottom > source.bottom:
            staying.put(key, nodes.boxes[key])
    pushed = {key: other.moved(0, push).centre for key, other in lower.items()}
    return free_spot(staying, box, may_sink=False), pushed
