"""Bounds on values, and values worked out without a runtime."""

from collections import Counter

import numpy as np
import pytest

import studio
from studio.analysis import evaluate, evaluation, upper_bound
from studio.errors import LayerError
from tests.dialects.openvino.building import Net, shaped


def numbers(*shape):
    return shaped(*shape, element=np.int64)


def tensor(*values):
    return studio.Tensor.from_array(np.array(values, np.int64))


def bound(net, layer):
    assert not net.document.diagnostics
    return upper_bound(net.document.analysis, layer.outputs[0])


def test_a_bound_travels_into_top_k():
    net = Net()
    limited = net.add("Minimum", numbers(), np.int64(300))
    listed = net.add("Unsqueeze", limited, [0])
    both = net.add("Concat", listed, [100], numbers(1), axis=0)
    least = net.add("ReduceMin", both, [0], keep_dims=True)
    narrow = net.add("Convert", least, destination_type="i32")
    k = net.add("Squeeze", narrow, [0])
    net.add("opset3.TopK", shaped(2, None), k, axis=1)
    bounds = [bound(net, layer) for layer in (limited, listed, both, least, narrow, k)]
    assert bounds == [300, 300, None, 100, 100, 100]
    assert net.shapes == ["2×≤100", "2×≤100"]


def test_a_size_is_limited_too():
    net = Net()
    sizes = net.add("opset3.ShapeOf", shaped("N", 7))
    assert bound(net, net.add("Minimum", sizes, [50])) == 50


def test_a_negative_constant_is_no_huge_bound():
    net = Net()
    assert bound(net, net.add("Concat", [-1], [3], axis=0)) == 3
    assert bound(net, net.add("Minimum", numbers(1), [-2])) == -2


def test_a_conversion_that_wraps_round_drops_the_bound():
    net = Net()
    narrow = net.add("Convert", net.add("Minimum", numbers(1), [3]), destination_type="u8")
    assert bound(net, narrow) in (None, 255)


def test_floats_have_no_bound():
    net = Net()
    assert bound(net, net.add("Minimum", shaped(1), np.float32(3))) is None


def test_each_layer_is_evaluated_once(monkeypatch):
    net = Net()
    layers = [net.add("Add", numbers(2), [0, 1])]
    for _ in range(40):  # 2**40 paths
        layers.append(net.add("Add", layers[-1], layers[-1]))
    net.add("Add", layers[-1], [1])
    visits, infer = Counter(), evaluation.infer_layer

    def counting(op, layer, *rest):
        visits[layer.id] += 1
        return infer(op, layer, *rest)

    monkeypatch.setattr(evaluation, "infer_layer", counting)
    supplied = {net.document.network["x0"].outputs[0]: tensor(1, 2)}
    wanted = [layers[-1].outputs[0], layers[1].outputs[0]]
    results = evaluate(net.document.analysis, wanted, supplied)
    assert [result.array().tolist() for result in results] == [[2**40, 3 * 2**40], [2, 6]]
    assert set(visits.values()) == {1}
    assert net.last.id not in visits


def test_a_supplied_value_stands_in_for_all_before_it():
    net = Net()
    inner = net.add("Add", numbers(2), [1, 1])
    port = net.add("Multiply", inner, [2, 3]).outputs[0]
    model = net.document.analysis
    (result,) = evaluate(model, [port], {inner.outputs[0]: tensor(5, 7)})
    assert result.array().tolist() == [10, 21]
    with pytest.raises(LayerError, match="'x0' is known only in a run"):
        evaluate(model, [port], {})
    with pytest.raises(LayerError, match="the value given is int64 3"):
        evaluate(model, [port], {inner.outputs[0]: tensor(1, 2, 3)})


def test_a_layer_that_the_values_break_is_named():
    net = Net()
    layer = net.add("Reshape", [1, 2, 3, 4], numbers(1), special_zero=False)
    supplied = {net.document.network["x0"].outputs[0]: tensor(3)}
    with pytest.raises(LayerError, match="do not fill") as caught:
        evaluate(net.document.analysis, [layer.outputs[0]], supplied)
    assert caught.value.layer == layer.id
