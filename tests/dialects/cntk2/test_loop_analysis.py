import contextlib
import random

import numpy as np
import pytest

from studio.errors import EditError
from tests.dialects.cntk2.test_loops import recurrent
from tests.networks import assert_analysis_is_current

OPS = ["PastValue", "FutureValue", "Times", "Plus", "Tanh", "ReconcileDynamicAxis", "Where"]


def random_step(edit, rng):
    layers = list(edit.network)
    layer = rng.choice(layers)
    source = rng.choice([port for each in layers for port in each.outputs])
    targets = [port for each in layers for port in each.inputs]
    delays = [each.inputs[0] for each in layers if each.op.name.endswith("Value")]
    match rng.randrange(9):
        case 0:
            edit.add_layer(rng.choice(OPS))
        case 1 | 2:
            edit.splice(edit.add_layer(rng.choice(OPS)), source)
        case 3 if targets:
            edit.rewire(source, rng.choice(targets))
        case 4 | 5 if delays:
            edit.rewire(source, rng.choice(delays))
        case 6 if layer.name != "x":
            rng.choice([edit.remove_layer, edit.remove_and_join, edit.remove_and_join])(layer)
        case 7 if "value" in layer.attributes:
            shape = rng.choice([(), (4,), (4, 4), (3, 4)])
            edit.set_attribute(layer, "value", np.ones(shape, "f"))
        case 8:
            edit.set_attribute("x", "shape", rng.choice([(3,), (3,), (4,), (2, 3)]))


@pytest.mark.parametrize("seed", range(20))
def test_random_edits_of_loops_keep_the_analysis_current(seed):
    rng, document, with_loops = random.Random(seed), recurrent(), 0
    for _ in range(30):
        with contextlib.suppress(EditError), document.edit("Step") as edit:
            for _ in range(rng.randint(1, 2)):
                random_step(edit, rng)
        assert_analysis_is_current(document)
        with_loops += bool(document.analysis.loops)
        if not document.analysis.loops and rng.random() < 0.7:
            document.undo()
    assert with_loops > 5
    while document.history.last_done:
        document.undo()
        assert_analysis_is_current(document)
