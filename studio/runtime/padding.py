"""SAME padding with dilation, for which ONNX Runtime fails (Conv) or is wrong (pooling)."""

from collections.abc import Sequence

from onnx import ModelProto, NodeProto, helper

from studio.runtime import protos

_POOLS = ("MaxPool", "AveragePool", "LpPool")


def has_dilated_same_pool(model: ModelProto) -> bool:
    nodes = protos.model_nodes(model)
    return any(node.op_type in _POOLS and is_dilated_same(node) for node in nodes)


def is_dilated_same(node: NodeProto) -> bool:
    if node.op_type not in (*_POOLS, "Conv") or node.domain not in protos.STANDARD_DOMAINS:
        return False
    values = protos.attributes(node)
    same: bool = values.get("auto_pad", b"").startswith(b"SAME")
    return same and any(step > 1 for step in values.get("dilations", ()))


def with_explicit_pads(node: NodeProto, shapes: Sequence[Sequence[int]]) -> NodeProto:
    """A dilated SAME node's equal for inputs of these shapes."""
    values = protos.attributes(node)
    sizes = shapes[0][2:]
    kernel = values.get("kernel_shape") or shapes[1][2:]
    strides = values.get("strides") or [1] * len(sizes)
    totals = [
        max((size - 1) // stride * stride + (width - 1) * dilation + 1 - size, 0)
        for size, width, stride, dilation in zip(
            sizes, kernel, strides, values["dilations"], strict=True
        )
    ]
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    values["pads"] = less + more if values.pop("auto_pad") == b"SAME_UPPER" else more + less
    values.pop("ceil_mode", None)  # SAME leaves nothing to round
    return helper.make_node(node.op_type, node.input, node.output, node.name, **values)
