import random

import pytest

from studio.document.layout import Diagram
from tests.document.layout.checks import overlapping_nodes, wires_through_nodes
from tests.document.layout.graphs import random_wiring, wired
from tests.networks import chain


def follow(document):
    diagram = Diagram(document.analysis)
    document.place(diagram.automatic)
    document.subscribe(lambda event: diagram.update(event.change))
    return diagram


def centres(diagram):
    return {layer: box.centre for layer, box in diagram.nodes.boxes.items()}


def wire_ends(diagram):
    return {key: (w.route[0], w.route[-1]) for key, w in diagram.wires.by_target.items()}


def edit_at_random(document, rng):
    layer = rng.choice(list(document.network.layers.values()))
    kind = rng.choice(["branch", "branch", "splice", "alone", "remove"])
    with document.edit(kind) as edit:
        if kind == "remove":
            edit.remove_and_join(layer)
        elif kind == "splice":
            edit.splice(edit.add_layer("Tanh"), layer.outputs[0])
        else:
            edit.add_layer("Tanh", inputs=[layer] if kind == "branch" else [])


@pytest.mark.parametrize("seed", range(15))
def test_edits_move_no_placed_node_and_the_picture_keeps_up(seed):
    document, rng = wired(random_wiring(seed, loops=False)), random.Random(seed)
    diagram = follow(document)
    first = centres(diagram)
    for _ in range(8):
        before = centres(diagram)
        edit_at_random(document, rng)
        document.place(diagram.automatic)
        after = centres(diagram)
        assert after.keys() == document.network.layers.keys()
        assert all(after[layer] == before[layer] for layer in before.keys() & after.keys())
        assert overlapping_nodes(diagram) == []
        assert wire_ends(diagram) == wire_ends(Diagram(document.analysis))
    for _ in range(8):
        document.undo()
    assert centres(diagram) == first


@pytest.mark.parametrize("seed", range(6))
def test_wires_stay_on_their_ports_wherever_nodes_are_dragged(seed):
    diagram, rng = follow(wired(random_wiring(seed, loops=True))), random.Random(seed)
    for _ in range(15):
        layer, (x, y) = rng.choice(list(diagram.faces)), rng.choice(list(centres(diagram).values()))
        diagram.move([layer], {layer: (x + rng.randint(-200, 200), y + rng.randint(-60, 60))})
        diagram.wires.route_within(diagram.outline().grown(1e3, 1e3))
        assert not diagram.wires.unrouted
        for ports, route, _ in diagram.wires.by_target.values():
            assert (route[0], route[-1]) == tuple(map(diagram.port_point, ports))


def test_a_wire_steps_aside_for_a_node_that_is_moved_onto_it():
    document = chain("Relu")
    with document.edit("Spread") as edit:
        for name, y in (
            ("x", 0),
            ("relu", 400),
            (document.network.successors(document.network["relu"].id)[0], 500),
        ):
            edit.move(name, (0, y))
        stray = edit.add_layer("Tanh", at=(600, 200))
    diagram = follow(document)
    with document.edit("Move") as edit:
        edit.move(stray, (0, 200))
    assert diagram.box_of(stray.id).centre == (0, 200)
    assert wires_through_nodes(diagram) == []


def test_weights_are_rows_until_they_are_shared():
    document = chain("Conv")
    diagram = follow(document)
    conv = document.network["conv"]
    weights = document.network.source_of(conv.inputs[1])
    assert diagram.node_of(weights.layer) == conv.id
    with document.edit("Share") as edit:
        edit.add_layer("Relu", inputs=[weights])
    assert diagram.node_of(weights.layer) == weights.layer
    assert overlapping_nodes(diagram) == []
