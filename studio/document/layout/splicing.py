"""Makes room for a layer that is spliced into a wire."""

from collections.abc import Sequence

from studio.document.layout.arrangement import ACROSS_GAP, RANK_GAP
from studio.document.layout.boxes import Box, BoxIndex
from studio.document.layout.direction import turned
from studio.document.layout.faces import Face
from studio.document.layout.placement import box_below, free_spot_in_rank
from studio.graph import LayerId, Position

# Moving more nodes than this would be felt, so the new one then goes beside the chain.
_MAX_PUSHED = 1500


def make_room(
    nodes: BoxIndex[LayerId],
    face: Face,
    source: Box,
    users: Sequence[Box],
    wanted: Position | None,
    across: bool = False,
) -> tuple[Position, dict[LayerId, Position]]:
    """The new node's centre, near `wanted` if given, and the new centres of those it pushes."""

    def spot(among: BoxIndex[LayerId], box: Box) -> Position:
        return free_spot_in_rank(among, box.turned(across), across)

    # From here on the flow is downwards.
    gap = ACROSS_GAP if across else RANK_GAP
    box = box_below(source, face, across).turned(across)
    source, users = source.turned(across), [user.turned(across) for user in users]
    wanted = turned(wanted, across) if wanted else None
    if wanted and not (across and wanted[0] == round(source.centre[0])):
        box = box.moved(wanted[0] - box.centre[0], 0)
    ceiling = min((user.top for user in users if user.top >= source.bottom), default=None)
    if ceiling is None:
        return spot(nodes, box), {}
    slack = ceiling - gap - box.bottom
    if slack >= 0:
        sink = min(max(wanted[1] - box.centre[1], 0), slack) if wanted else 0
        return spot(nodes, box.moved(0, sink)), {}

    # All that is lower moves as one, which keeps ranks level and cannot make an overlap.
    along = 0 if across else 1
    lower = {key: other for key, other in nodes.boxes.items() if other[along] >= source.bottom}
    if len(lower) > _MAX_PUSHED:
        return spot(nodes, box), {}
    push = turned((0, box.bottom + gap - min(other[along] for other in lower.values())), across)
    staying: BoxIndex[LayerId] = BoxIndex()
    for key in nodes.boxes.keys() - lower.keys():
        if nodes.boxes[key].turned(across).bottom > source.bottom:
            staying.put(key, nodes.boxes[key])
    return spot(staying, box), {key: other.moved(*push).centre for key, other in lower.items()}
