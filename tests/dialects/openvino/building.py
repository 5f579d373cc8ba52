"""Builds small openvino networks, and runs their lowering in plain ONNX Runtime."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import studio
from studio.formats import write_model
from studio.graph import OpId
from studio.lowering import lower


class Fed:
    """An operand that arrives through a Parameter. `shape` is what that declares."""

    def __init__(self, values, shape=...):
        self.values = np.asarray(values)
        self.shape = self.values.shape if shape is ... else shape


def shaped(*shape, element=np.float32):
    """A Parameter for a network that is never run."""
    return Fed(np.zeros((), element), shape)


def any_batch(values):
    return Fed(values, ("N", *values.shape[1:]))


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


UNRANKED = Fed(np.float32(0), None)


class Net:
    def __init__(self):
        self.document = studio.new("openvino")
        self.feeds = {}
        self.last = None

    def add(self, op, *operands, outputs=None, **attributes):
        """`op` is such as "Add" or "opset4.Interpolate". An operand is a Fed, a layer, a port or
        the values of a constant."""
        domain, _, name = op.rpartition(".")
        with self.document.edit("Add") as edit:
            inputs = [self.source(edit, operand) for operand in operands]
            layer = edit.add_layer(
                OpId("openvino", name, domain), inputs=inputs, attributes=attributes
            )
            if outputs:
                edit.set_output_count(layer, outputs)
        self.last = self.document.network[layer.id]
        return self.last

    def source(self, edit, operand):
        if isinstance(operand, studio.Layer | studio.OutputPort):
            return operand
        if not isinstance(operand, Fed):
            is_list = isinstance(operand, list)
            return edit.add_constant(np.array(operand, np.int64) if is_list else operand)
        name = f"x{len(self.feeds)}"
        self.feeds[name] = operand.values
        attributes = {"element": operand.values.dtype, "shape": operand.shape}
        return edit.add_layer("Parameter", name, attributes=attributes)

    @property
    def shapes(self):
        """Of the last layer's outputs, as text such as "N×3"."""
        assert not self.document.diagnostics
        types = map(self.document.analysis.type, self.last.outputs)
        return [studio.graph.format_shape(item.shape) for item in types]

    @property
    def problem(self):
        """The code of the one finding, and the attribute or input slot that it blames."""
        (found,) = self.document.diagnostics
        return found.code, found.attribute or getattr(found.where, "slot", None)

    def lowered(self, ports=None):
        outputs = {f"y{index}": port for index, port in enumerate(ports or self.last.outputs)}
        return lower(self.document.analysis, outputs).model

    def onnx_ops(self, ports=None):
        names = (layer.op.name for layer in self.lowered(ports).network)
        return [name for name in names if name not in ("Input", "Output", "Constant", "Const")]

    def run(self, ports=None):
        """Also checks the lowered model, and that the results have the inferred types."""
        ports = ports or self.last.outputs
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model.onnx"
            write_model(self.lowered(ports), path, "onnx")
            onnx.checker.check_model(path, full_check=True)
            session = onnxruntime.InferenceSession(path)
            feeds = {item.name: self.feeds[item.name] for item in session.get_inputs()}
            results = session.run(None, feeds)
        for port, result in zip(ports, results, strict=True):
            actual = studio.Tensor.from_array(result).type
            assert not self.document.analysis.type(port).conflicts_with(actual)
        return results


def single(op, *operands, **attributes):
    net = Net()
    net.add(op, *operands, **attributes)
    return net


def compute(op, *operands, **attributes):
    (result,) = single(op, *operands, **attributes).run()
    return result


def assert_close(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
