"""Networks of any wiring, loops included, which no edit would make."""

import random
import tempfile
from pathlib import Path

import onnx
from onnx import TensorProto, helper

import studio

# Listed against the flow, so that the order in the file is of no help.
LSTM = {
    "y": ["h"],
    "h": ["out_gate", "squash"],
    "squash": ["c"],
    "c": ["keep", "write"],
    "keep": ["forget_gate", "past_c"],
    "write": ["gates"],
    "forget_gate": ["gates"],
    "out_gate": ["gates"],
    "gates": ["x", "past_h"],
    "past_c": ["c"],
    "past_h": ["h"],
}


def wired(feeders):
    """A layer for each key, fed by those that it lists. "x" is the input."""
    nodes = [
        helper.make_node("Sum" if len(sources) > 1 else "Relu", sources, [name], name)
        for name, sources in feeders.items()
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 8])
    graph = helper.make_graph(nodes, "wired", [x], [])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "wired.onnx"
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
        return studio.open(path)


def random_wiring(seed, loops):
    """Some layers are isolated. With `loops`, some read themselves or a later one."""
    rng = random.Random(seed)
    names = ["x", *(f"n{index}" for index in range(rng.randint(2, 30)))]
    feeders = {}
    for index, name in enumerate(names[1:], 1):
        earlier = names[max(index - 6, 0) : index]
        feeders[name] = rng.choices(earlier, k=rng.choice([0, 1, 1, 1, 1, 2, 2, 3]))
        if loops and rng.random() < 0.15:
            feeders[name].append(rng.choice(names[index : index + 6]))
    return feeders
