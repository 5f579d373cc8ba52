import numpy as np
import pytest

import studio
from studio.graph import Layer


class Sketch:
    """A v1 network under construction, with the values of its inputs."""

    def __init__(self):
        self.document, self.inputs = studio.new("cntk1"), {}
        self._random = np.random.default_rng(0)

    def random(self, *shape):
        return self._random.normal(size=shape).astype("f")

    def input(self, name, values, op="InputValue", **attributes):
        self.inputs[name] = values = np.asarray(values, "f")
        return self.add(op, name, **{"shape": values.shape[1:]} | attributes)

    def add(self, op, name, *inputs, **attributes):
        """An input that is an array becomes a parameter."""
        with self.document.edit("Add") as edit:
            sources = [
                item if item is None or isinstance(item, Layer) else edit.add_constant(item)
                for item in inputs
            ]
            return edit.add_layer(op, name, inputs=sources, attributes=attributes)

    def set(self, name, key, value):
        with self.document.edit("Set") as edit:
            edit.set_attribute(name, key, value)

    def run(self, *names):
        return self.document.run(self.inputs, outputs=list(names))

    def problems(self):
        return [(item.code, item.where) for item in self.document.diagnostics]


@pytest.fixture
def sketch():
    return Sketch()


@pytest.fixture
def agree(sketch, real_cntk, tmp_path):
    """agree(expected) checks our run, and CNTK 2.7's run of the network converted to v2."""

    def check(expected):
        assert sketch.problems() == []
        sketch.document.export(tmp_path / "new.cntk", to="cntk-v2", outputs=list(expected))
        theirs = real_cntk(tmp_path / "new.cntk", sketch.inputs, list(expected))
        for results in (sketch.run(*expected), theirs):
            for name, values in expected.items():
                assert results[name].shape == np.shape(values), name
                np.testing.assert_allclose(results[name], values, 2e-4, 2e-5, err_msg=name)

    return check
