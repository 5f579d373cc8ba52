"""Arranges, aligns and distributes some of the nodes. Each gives their new centres."""

from collections.abc import Collection, Mapping

from studio.document.layout.arrangement import arrange_faces
from studio.document.layout.boxes import Box, BoxIndex
from studio.document.layout.columns import NODE_GAP
from studio.document.layout.direction import flows_across
from studio.document.layout.faces import face_of
from studio.document.layout.placement import free_spot
from studio.graph import LayerId, Position
from studio.ops import Analysed
from studio.progress import Progress, silent


def arrange_some(
    model: Analysed,
    layers: Collection[LayerId],
    boxes: Mapping[LayerId, Box],
    progress: Progress = silent,
) -> dict[LayerId, Position]:
    """The first of them keeps its place if there is room. `boxes` are those of all nodes."""
    faces = {key: face_of(model, model.network[key]) for key in layers}
    centres = arrange_faces(model, faces, progress)
    along = 0 if flows_across(model.network) else 1
    first = min(centres, key=lambda key: (centres[key][along], key))
    x, y = (old - new for old, new in zip(boxes[first].centre, centres[first], strict=True))
    wanted = {
        key: Box.at(centres[key], face.width, face.height).moved(x, y)
        for key, face in faces.items()
    }
    others: BoxIndex[LayerId] = BoxIndex()
    for key in boxes.keys() - faces.keys():
        others.put(key, boxes[key])
    x = y = 0
    if any(others.within(box.grown(NODE_GAP / 2, NODE_GAP / 2)) for box in wanted.values()):
        outline = Box.union(wanted.values())
        spot = free_spot(others, outline)
        x, y = spot[0] - outline.centre[0], spot[1] - outline.centre[1]
    return {key: box.moved(x, y).centre for key, box in wanted.items()}


def aligned(boxes: Mapping[LayerId, Box], vertically: bool, edge: float) -> dict[LayerId, Position]:
    """`edge` is 0 for left or top, 0.5 for the middle, 1 for right or bottom.

    Nodes that would land on each other are spread along the line.
    """
    upright = {key: box.turned(vertically) for key, box in boxes.items()}
    outline = Box.union(upright.values())
    line = outline.left + edge * outline.width
    centres, floor = {}, outline.top
    for key, box in sorted(upright.items(), key=lambda item: (item[1].top, item[1].left)):
        sink = floor - box.top + NODE_GAP if box.top < floor else 0
        moved = box.moved(line - box.left - edge * box.width, sink)
        centres[key], floor = moved.turned(vertically).centre, moved.bottom
    return centres


def distributed(boxes: Mapping[LayerId, Box], vertically: bool) -> dict[LayerId, Position]:
    """Equal gaps. The outermost two stay, unless there is too little room between them."""
    level = {key: box.turned(vertically) for key, box in boxes.items()}
    outline = Box.union(level.values())
    free = outline.width - sum(box.width for box in level.values())
    gap = max(free / max(len(level) - 1, 1), NODE_GAP / 2)
    centres, left = {}, outline.left
    for key, box in sorted(level.items(), key=lambda item: item[1].centre):
        centres[key] = box.moved(round(left - box.left), 0).turned(vertically).centre
        left += box.width + gap
    return centres
