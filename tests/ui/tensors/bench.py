"""A small network with its session, runs and panels, for the tests of all three.

It is both imported and named as a plugin, hence PYTEST_DONT_REWRITE.
"""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from studio.document import Document
from studio.graph import ElementType
from studio.ui import jobs
from studio.ui.panels.inputs import InputsPanel
from studio.ui.runs import Runs
from studio.ui.session import Session
from studio.ui.tensors import TensorPanel

X = np.random.default_rng(0).normal(size=(2, 3, 6, 6)).astype(np.float32)
FILTERS = np.random.default_rng(1).normal(size=(4, 3, 3, 3)).astype(np.float32)
_WINDOWS = np.lib.stride_tricks.sliding_window_view(X, (3, 3), axis=(2, 3))
CONVOLVED = np.einsum("nchwij,ocij->nohw", _WINDOWS, FILTERS)


def settle(qtbot):
    qtbot.waitUntil(lambda: not jobs._running, timeout=60_000)


class Bench:
    def __init__(self, qtbot, document):
        self.qtbot, self.document = qtbot, document
        self.session = Session(document)
        self.runs = Runs(self.session)
        self.events = []
        self.runs.finished.connect(lambda result: self.events.append("finished"))
        self.runs.failed.connect(lambda error: self.events.append(error))
        self.runs.cancelled.connect(lambda: self.events.append("cancelled"))

    def tensor_panel(self):
        return self._show(TensorPanel(self.session, self.runs), 800, 280)

    def inputs_panel(self):
        return self._show(InputsPanel(self.session, self.runs), 300, 500)

    def port(self, name):
        return self.document.network[name].outputs[0]

    def select(self, *names):
        self.session.select([self.document.network[name].id for name in names])
        self.settle()

    def run(self):
        self.runs.start()
        self.settle()

    def settle(self):
        settle(self.qtbot)

    def _show(self, panel, width, height):
        self.qtbot.addWidget(panel)
        panel.resize(width, height)
        panel.show()
        self.settle()
        return panel


@pytest.fixture
def open_bench(qtbot):
    benches = []

    def make(document):
        benches.append(Bench(qtbot, document))
        return benches[-1]

    yield make
    for bench in benches:
        bench.runs.close()
        bench.session.close()
    settle(qtbot)


@pytest.fixture
def bench(open_bench):
    """x → conv → relu → flat → out, fed with X."""
    document = Document.new()
    with document.edit("Build") as edit:
        x = add_input(edit, "x", X.shape)
        conv = edit.add_layer("Conv", "conv", inputs=[x, edit.add_constant(FILTERS, "filters")])
        edit.update(conv, awaits_weights=False, attributes={})
        relu = edit.add_layer("Relu", "relu", inputs=[conv])
        edit.add_layer("Output", "out", inputs=[edit.add_layer("Flatten", "flat", inputs=[relu])])
    made = open_bench(document)
    made.runs.set_source("x", X)
    return made


def add_input(edit, name, shape, element=ElementType.FLOAT32):
    return edit.add_layer("Input", name, attributes={"shape": shape, "element": element})


def onnx_model(folder, nodes, constants, **save_options):
    """A model from the input x, two floats, to the output y."""
    graph = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [2])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("custom", 1)]
    path = folder / "model.onnx"
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path, **save_options)
    return path


def endless_model(folder):
    """A loop that would run for years."""
    info, types = helper.make_tensor_value_info, onnx.TensorProto
    body = helper.make_graph(
        [helper.make_node("Identity", ["go"], ["on"]), helper.make_node("Sin", ["a"], ["b"])],
        "body",
        [info("i", types.INT64, []), info("go", types.BOOL, []), info("a", types.FLOAT, [2])],
        [info("on", types.BOOL, []), info("b", types.FLOAT, [2])],
    )
    loop = helper.make_node("Loop", ["trips", "yes", "x"], ["y"], "loop", body=body)
    return Document.open(onnx_model(folder, [loop], {"trips": 10**15, "yes": True}))
