import pytest

import studio
from studio.document.layout import Diagram, arrange
from studio.document.layout.curves import climbs
from studio.document.layout.direction import ACROSS, DIRECTION_KEY
from studio.graph.traversal import cycles
from tests.document.layout.checks import overlapping_nodes, wires_through_nodes
from tests.document.layout.graphs import LSTM, random_wiring, wired


def climbing(diagram):
    """The wires that end above their start, by the names of their two layers."""
    network = diagram.model.network
    return {
        tuple(network[port.layer].name for port in wire.connection): wire.route
        for wire in diagram.wires.by_target.values()
        if climbs(wire.route)
    }


def drawn(document, direction):
    with document.edit("Turn") as edit:
        edit.set_property(DIRECTION_KEY, direction)
    return Diagram(document.analysis)


@pytest.mark.parametrize("direction", [None, ACROSS])
@pytest.mark.parametrize("loops", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_any_wiring_is_drawn_whole_clear_and_always_alike(seed, loops, direction):
    feeders = random_wiring(seed, loops)
    diagram = drawn(wired(feeders), direction)
    assert len(diagram.nodes.boxes) == len(feeders) + 1
    assert len(diagram.wires.by_target) == sum(map(len, feeders.values()))
    assert overlapping_nodes(diagram) == []
    assert wires_through_nodes(diagram) == []
    assert loops or not climbing(diagram)
    again = drawn(wired(feeders), direction)
    assert again.nodes.boxes == diagram.nodes.boxes
    assert again.wires.by_target == diagram.wires.by_target


def test_an_empty_network_has_no_outline():
    assert Diagram(studio.new("onnx").analysis).outline() is None


def test_a_deep_chain_is_one_straight_column():
    feeders = {f"n{index}": [f"n{index - 1}" if index else "x"] for index in range(2000)}
    document = wired(feeders)
    positions = arrange(document.analysis)
    xs, ys = zip(*(positions[document.network[name].id] for name in feeders), strict=True)
    assert len(set(xs)) == 1
    assert list(ys) == sorted(set(ys))


def test_only_the_wires_that_close_a_loop_climb():
    diagram = Diagram(wired(LSTM).analysis)
    assert climbing(diagram).keys() == {("h", "past_h"), ("c", "past_c")}
    assert wires_through_nodes(diagram) == []


def test_a_loop_closes_around_its_layers_and_not_between_them():
    document = wired(LSTM)
    diagram = Diagram(document.analysis)
    right = max(diagram.box_of(document.network[name].id).right for name in LSTM)
    assert max(x for x, _ in climbing(diagram)["h", "past_h"]) > right


def test_a_loop_is_closed_by_one_straight_run_beside_it():
    document = wired({"a": ["x", "c"], "b": ["a"], "c": ["b"], "y": ["c"]})
    diagram = Diagram(document.analysis)
    _, foot, head, _ = climbing(diagram)["c", "a"]
    right = max(diagram.box_of(document.network[name].id).right for name in "abc")
    assert right < foot[0] == head[0] < right + 40


def test_nested_loops_keep_to_lanes_of_their_own():
    feeders = {"a": ["x", "d"], "b": ["a", "c"], "c": ["b"], "d": ["c"], "y": ["d"]}
    routes = climbing(Diagram(wired(feeders).analysis))
    outer, inner = ({x for x, _ in routes[ends][1:-1]} for ends in (("d", "a"), ("c", "b")))
    assert min(abs(a - b) for a in outer for b in inner) >= 10


def test_a_layer_that_feeds_itself_is_circled():
    diagram = Diagram(wired({"a": ["x", "a"]}).analysis)
    assert climbing(diagram).keys() == {("a", "a")}
    assert wires_through_nodes(diagram) == []


@pytest.mark.parametrize("family", ["onnx", "cntk", "openvino"])
def test_real_models_are_drawn_clear_in_both_directions(shared, corpus, family):
    root = shared / "corpus"
    folders = sorted(root.glob(f"{family}/real[-_]*"))
    assert folders
    faults = {}
    for folder in folders:
        document = studio.open(corpus(folder.relative_to(root)).model)
        for direction in (None, ACROSS):
            diagram = drawn(document, direction)
            assert diagram.across == bool(direction)
            if found := overlapping_nodes(diagram) + wires_through_nodes(diagram):
                faults[folder.name, direction] = found
            assert cycles(document.network) or not climbing(diagram), folder.name
    assert faults == {}
