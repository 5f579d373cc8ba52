"""Small ONNX networks to compare."""

import random
from dataclasses import replace

import numpy as np

import studio
from studio.graph import InputPort, Network, OutputPort

WEIGHTS = np.arange(16, dtype=np.float32).reshape(4, 4) / 8 - 1


def chain(*steps, shape=(2, 4), weights=WEIGHTS):
    """Each step is "name:Op", or that with attributes. A MatMul gets the weights."""
    document = studio.new("onnx")
    with document.edit("Build") as edit:
        last = edit.add_layer("Input", "x", attributes={"shape": shape})
        for step in steps:
            text, attributes = (step, {}) if isinstance(step, str) else step
            name, op = text.split(":")
            inputs = [last, edit.add_constant(weights, f"{name}.w")] if op == "MatMul" else [last]
            last = edit.add_layer(op, name, inputs=inputs, attributes=attributes)
        edit.add_layer("Output", "out", inputs=[last], attributes={"name": "y"})
    return document


def disguised(network):
    """The same network with other names, and its inner layers in another order; and the new ids."""
    ends = {layer.id for layer in network if layer.op.name in ("Input", "Output")}
    inner = sorted(network.layers.keys() - ends)
    ids = dict(zip(inner, random.Random(0).sample(inner, len(inner)), strict=True))
    ids |= {key: key for key in ends}
    layers = [replace(layer, id=ids[layer.id], name=f"other{layer.id}") for layer in network]
    sources = {
        InputPort(ids[target.layer], target.slot): OutputPort(ids[source.layer], source.slot)
        for target, source in network.sources.items()
    }
    return studio.Document(Network(network.dialect, layers, sources, network.properties)), ids
