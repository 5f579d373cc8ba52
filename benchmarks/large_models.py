"""Runnable models with 2 GB of weights: a chain of matrix products and ReLUs.

Each weight is zero but for its first row, so the files are sparse and quick to make.
"""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
from onnx import TensorProto, helper

from benchmarks.harness import Bench
from studio.formats.cntk1 import frame
from studio.formats.cntk1.binary import F32, I32, SHAPE, TEXT, U64

WIDTH = 8192
LAYERS = 8
WEIGHT_BYTES = 4 * WIDTH * WIDTH
TOTAL_BYTES = LAYERS * WEIGHT_BYTES
_FIRST_ROW = np.ones(WIDTH, "<f4").tobytes()


def onnx_model(bench: Bench) -> Path:
    path = bench.folder / "large.onnx"
    if path.exists():
        return path
    data = _write_weights(bench.folder / "large.onnx.data")
    nodes, weights, last = [], [], "x"
    for index in range(LAYERS):
        weight = TensorProto(name=f"w{index}", dims=(WIDTH, WIDTH), data_type=TensorProto.FLOAT)
        weight.data_location = TensorProto.EXTERNAL
        place = {"location": data.name, "offset": index * WEIGHT_BYTES, "length": WEIGHT_BYTES}
        for key, value in place.items():
            weight.external_data.add(key=key, value=str(value))
        weights.append(weight)
        nodes.append(helper.make_node("MatMul", [last, weight.name], [f"m{index}"], f"m{index}"))
        nodes.append(helper.make_node("Relu", [f"m{index}"], [last := f"r{index}"], last))
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, (1, WIDTH)) for n in ("x", last))
    graph = helper.make_graph(nodes, "large", [x], [y], weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    path.write_bytes(model.SerializeToString())
    return path


def ir_model(bench: Bench) -> Path:
    path = bench.folder / "large.xml"
    if path.exists():
        return path
    _write_weights(path.with_suffix(".bin"))
    net = Element("net", name="large", version="11")
    layers, edges = SubElement(net, "layers"), SubElement(net, "edges")
    shapes: list[tuple[int, int]] = []
    output_ports: list[str] = []

    def add(op: str, name: str, sources: list[int], rows: int = 1, **data: str) -> int:
        key = str(len(layers))
        layer = SubElement(layers, "layer", id=key, name=name, type=op, version="opset1")
        SubElement(layer, "data", data)
        shape = (rows, WIDTH)
        sides = {"input": [shapes[x] for x in sources], "output": [shape] * (op != "Result")}
        for side, port_shapes in sides.items():
            for slot, dims in enumerate(port_shapes, len(sources) * (side == "output")):
                if (ports := layer.find(side)) is None:
                    ports = SubElement(layer, side)
                port = SubElement(ports, "port", id=str(slot), precision="FP32")
                for dim in dims:
                    SubElement(port, "dim").text = str(dim)
        for slot, source in enumerate(sources):
            start = {"from-layer": str(source), "from-port": output_ports[source]}
            SubElement(edges, "edge", start | {"to-layer": key, "to-port": str(slot)})
        shapes.append(shape)
        output_ports.append(str(len(sources)))
        return int(key)

    last = add("Parameter", "x", [], shape=f"1,{WIDTH}", element_type="f32")
    for index in range(LAYERS):
        place = {"offset": str(index * WEIGHT_BYTES), "size": str(WEIGHT_BYTES)}
        shape = f"{WIDTH},{WIDTH}"
        weight = add("Const", f"w{index}", [], WIDTH, element_type="f32", shape=shape, **place)
        last = add("MatMul", f"m{index}", [last, weight], transpose_a="false", transpose_b="false")
        last = add("ReLU", f"r{index}", [last])
    add("Result", "y", [last])
    ElementTree(net).write(path, xml_declaration=True)
    return path


def cntk1_model(bench: Bench) -> Path:
    """In model version 7, whose nodes have the fewest fields."""
    path, unfinished = bench.folder / "large.dnn", bench.folder / "large.dnn.part"
    if path.exists():
        return path
    relations: list[frame.Listing] = []
    with unfinished.open("wb") as stream:

        def add(op: str, name: str, inputs: list[str], payload: bytes = b"") -> str:
            stream.write(TEXT.pack("float") + TEXT.pack(op) + TEXT.pack(name) + payload)
            relations.append((name, inputs))
            return name

        stream.write(frame.pack_head(7, True, 1 + 3 * LAYERS))
        last = add("InputValue", "x", [], U64.pack(WIDTH) + U64.pack(0) + SHAPE.pack((WIDTH,)))
        for index in range(LAYERS):
            parameter = F32.pack(1.0) + SHAPE.pack((WIDTH, WIDTH))
            weight = add("LearnableParameter", f"w{index}", [], parameter)
            stream.write(b"d" + TEXT.pack("BMAT") + U64.pack(4) + TEXT.pack("") + I32.pack(0))
            stream.write(U64.pack(WIDTH) * 2 + _FIRST_ROW)
            stream.seek(stream.tell() + WEIGHT_BYTES - len(_FIRST_ROW))
            stream.write(TEXT.pack("EMAT"))
            last = add("Times", f"m{index}", [weight, last], U64.pack(1))
            last = add("RectifiedLinear", f"r{index}", [last])
        stream.write(frame.pack_tail(relations, [("FeatureNodes", ["x"]), ("OutputNodes", [last])]))
    return unfinished.rename(path)


def _write_weights(path: Path) -> Path:
    with path.open("wb") as stream:
        for index in range(LAYERS):
            stream.seek(index * WEIGHT_BYTES)
            stream.write(_FIRST_ROW)
        stream.truncate(TOTAL_BYTES)
    return path
