"""Our shapes against OpenVINO's, on random attributes and partly known inputs."""

import math
import random
from dataclasses import replace
from itertools import chain

import numpy as np
import openvino as ov
import pytest
from openvino import opset13
from openvino.utils.node_factory import NodeFactory

from studio.analysis import infer_layer
from studio.dialects.openvino import DIALECT
from studio.graph import BLANK_SLOT, UNKNOWN, ElementType, OpId, Tensor, TensorType
from studio.graph.shapes import bounded, bounds_of, shapes_conflict
from studio.ops import Fact
from studio.ops.values import ELEMENT
from tests.dialects.openvino.shape_cases import MAKERS

ROUNDS = 150
ELEMENTS = {"i32": ElementType.INT32, "i64": ElementType.INT64}


def is_input(operand):
    return operand is None or isinstance(operand, tuple)


def theirs(op, operands, attributes):
    """The shapes of the outputs; None if the layer is rejected."""

    def node(operand):
        if not is_input(operand):
            return opset13.constant(np.array(operand, np.int64))
        if operand is None:
            return opset13.parameter(ov.PartialShape.dynamic(), np.float32)
        ends = (
            (max(low, 0), -1 if high == math.inf else high) for low, high in map(bounds_of, operand)
        )
        return opset13.parameter(ov.PartialShape([ov.Dimension(*e) for e in ends]), np.float32)

    def shape(partial):
        if partial.rank.is_dynamic:
            return None
        return tuple(
            bounded(d.min_length, d.max_length if 0 <= d.max_length < 2**60 else None)
            for d in partial
        )

    domain, _, name = op.rpartition(".")
    inputs = [node(operand).output(0) for operand in operands]
    try:
        made = NodeFactory(domain or "opset1").create(name, inputs, attributes)
    except RuntimeError:
        return None
    return [shape(output.partial_shape) for output in made.outputs()]


def ours(op, operands, attributes):
    domain, _, name = op.rpartition(".")
    definition = DIALECT.find(OpId("openvino", name, domain), {})
    kinds = {key: spec.kind for key, spec in definition.attributes.items()}
    values = {
        key: ELEMENTS[value]
        if kinds[key] is ELEMENT or value in list(ELEMENTS)
        else kinds[key].coerce(value)
        for key, value in attributes.items()
    }
    template = definition.template()
    count = definition.output_count(values) or len(definition.outputs)
    if name == "VariadicSplit":
        count = len(operands[2])
    layer = replace(
        template,
        attributes=values,
        input_slots=(BLANK_SLOT,) * len(operands),
        output_slots=(BLANK_SLOT,) * count,
        awaits_weights=False,
    )
    facts = [
        Fact(TensorType(ElementType.FLOAT32, operand))
        if is_input(operand)
        else Fact.of(Tensor.from_array(np.array(operand, np.int64)))
        for operand in operands
    ]
    result = infer_layer(definition, layer, facts, {})
    return None if result.blocked else [fact.type.shape for fact in result.outputs]


def blurred(r, operand):
    """Less knowledge about the same input."""
    if not is_input(operand) or r.random() < 0.3:
        return operand
    if r.random() < 0.12:
        return None
    return tuple(
        r.choice([size, UNKNOWN, *[bounded(r.randint(1, size), size + r.randint(0, 9))] * 3])
        for size in operand
    )


def is_as_exact(mine, other, check_low):
    if mine is None or other is None:
        return other is None
    return len(mine) == len(other) and all(
        high <= most and (not check_low or max(low, 0) >= least)
        for (low, high), (least, most) in zip(
            map(bounds_of, mine), map(bounds_of, other), strict=True
        )
    )


def is_refuted(case, claimed, truth):
    """OpenVINO's bounds sometimes leave out its own result for sizes within them."""
    op, operands, attributes = case
    r = random.Random(0)

    def some_size(dim):
        low, high = bounds_of(dim)
        low, high = max(low, 1), min(high, max(low, 0) + 20)
        return r.choice([low, high, r.randint(low, high)])

    def sample():
        sized = [tuple(map(some_size, x)) if isinstance(x, tuple) else x for x in operands]
        return theirs(op, sized, attributes) or []

    results = chain([truth], (sample() for _ in range(200)))
    return any(any(map(shapes_conflict, claimed, result)) for result in results)


def faults(name):
    r, accepted = random.Random(name), 0
    for _ in range(ROUNDS):
        op, operands, attributes = case = MAKERS[name](r)
        truth = theirs(*case)
        if (mine := ours(*case)) != truth:
            yield "static", case, mine, truth
        accepted += truth is not None
        vague = op, [blurred(r, operand) for operand in operands], attributes
        mine, other = ours(*vague), theirs(*vague)
        if truth is not None and (mine is None or any(map(shapes_conflict, mine, truth))):
            yield "excludes the truth", vague, mine, truth
        elif truth is None and other is None and mine is not None:
            yield "accepts", vague, mine, other
        elif truth and other:
            inputs = [operand for operand in vague[1] if is_input(operand)]
            all_bounded = all(shape is not None and UNKNOWN not in shape for shape in inputs)
            # OpenVINO promises k values even from a shorter axis; a run gives fewer.
            all_bounded &= name != "top_k"
            exact = all(is_as_exact(a, b, all_bounded) for a, b in zip(mine, other, strict=True))
            if not exact and not is_refuted(vague, other, truth):
                yield "less exact", vague, mine, other
    assert accepted > ROUNDS // 3


@pytest.mark.parametrize("name", MAKERS)
def test_shapes_agree_with_openvino(name):
    assert list(faults(name)) == []
