"""The start page's example: a network that tells which way the edges in a picture run."""

import numpy as np

from studio.document import Document
from studio.graph import Array

_SIZE = 64
_DIRECTIONS = 8


def example_document() -> Document:
    draft = Document.new("onnx")
    with draft.edit("Build the example") as edit:
        picture = edit.add_layer("Input", "picture", attributes={"shape": (1, 1, _SIZE, _SIZE)})
        edges = edit.add_layer("Conv", "edges", inputs=[picture])
        edit.set_constant(edges.inputs[1], _edge_filters())
        last = edges
        for op, name in (
            ("Relu", "strength"),
            ("MaxPool", "strongest"),
            ("GlobalAveragePool", "overall"),
            ("Flatten", "row"),
        ):
            last = edit.add_layer(op, name, inputs=[last])
        votes = edit.add_layer("MatMul", "votes", inputs=[last])
        # Opposite directions vote for the same orientation.
        edit.set_constant(votes.inputs[1], np.tile(8 * np.eye(4, dtype=np.float32), (2, 1)))
        softmax = edit.add_layer("Softmax", "orientation", inputs=[votes])
        edit.add_layer("Output", "result", inputs=[softmax])
        # These weights are chosen, not generated, so no setting steers them.
        edit.set_attribute(edges, "output_channels", None)
        edit.set_attribute(votes, "output_features", None)
    return Document(draft.network)


def example_inputs() -> dict[str, Array]:
    """A ring and a triangle above three bars."""
    y, x = np.mgrid[:_SIZE, :_SIZE]
    ring = abs(np.hypot(x - 17, y - 17) - 9) < 3
    triangle = (y < 28) & (abs(x - 46) < y - 13)
    bars = (y > 35) & (y < 58) & (y % 8 > 3) & (abs(x - 32) < 26)
    return {"picture": (ring | triangle | bars).astype(np.float32)[None, None]}


def _edge_filters() -> Array:
    """Sobel's filter, turned in equal steps."""
    across = np.outer([1, 2, 1], [-1, 0, 1]) / 4
    angles = np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False).reshape(-1, 1, 1, 1)
    return np.asarray(np.cos(angles) * across + np.sin(angles) * across.T, np.float32)
