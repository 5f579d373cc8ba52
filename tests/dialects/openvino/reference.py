"""Builds the same op in OpenVINO itself, and compares."""

import numpy as np
import openvino as ov
import pytest
from openvino import opset13
from openvino.utils.node_factory import NodeFactory

from studio.errors import LayerError
from tests.dialects.openvino.building import Fed, assert_close, single

CORE = ov.Core()


def run_model(model, feeds):
    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    return list(CORE.compile_model(model, "CPU", config)(feeds).values())


def original(op, *operands, **attributes):
    """OpenVINO's results. The arguments are those of `Net.add`."""
    domain, _, name = op.rpartition(".")
    parameters, feeds, inputs = [], [], []
    for operand in operands:
        if isinstance(operand, Fed):
            node = opset13.parameter(list(operand.values.shape), operand.values.dtype)
            parameters.append(node)
            feeds.append(operand.values)
        else:
            node = opset13.constant(np.array(operand, np.int64 if type(operand) is list else None))
        inputs.append(node.output(0))
    node = NodeFactory(domain or "opset1").create(name, inputs, attributes)
    return run_model(ov.Model(node.outputs(), parameters), feeds)


def assert_results(net, expected):
    """If all inputs have fixed shapes, the inferred shapes must be complete too."""
    fixed = all(
        isinstance(size, int)
        for layer in net.document.network
        if layer.op.name == "Parameter"
        for size in layer.attributes.get("shape") or [None]
    )
    assert not net.document.diagnostics
    for port, ours, theirs in zip(net.last.outputs, net.run(), expected, strict=True):
        assert ours.dtype == theirs.dtype
        assert_close(ours, theirs)
        assert not fixed or net.document.analysis.type(port).shape == theirs.shape


def agree(op, *operands, outputs=None, **attributes):
    net = single(op, *operands, outputs=outputs, **attributes)
    assert_results(net, original(op, *operands, **attributes))


def assert_refused(net, reason):
    assert not net.document.diagnostics
    with pytest.raises(LayerError, match=reason) as caught:
        net.lowered()
    assert caught.value.layer == net.last.id
    assert net.last.name in str(caught.value)
