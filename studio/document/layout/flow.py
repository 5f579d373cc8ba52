"""The order in which layers are read from top to bottom, also where they form loops."""

from collections.abc import Iterator

from studio.graph import InputPort, LayerId
from studio.graph.traversal import cycles, topological_order
from studio.ops import Analysed


def flow_order(model: Analysed) -> list[LayerId]:
    """Producers first, except along the wires that carry a loop's result back into it."""
    network = model.network
    order = topological_order(network)
    turn = {layer: index for index, layer in enumerate(order)}
    edges = [(source.layer, target.layer) for target, source in network.sources.items()]
    if all(turn[source] < turn[target] for source, target in edges):
        return order
    loop_of = {layer: at for at, members in enumerate(cycles(network)) for layer in members}
    forward = [
        (source.layer, target.layer)
        for target, source in network.sources.items()
        if not (
            loop_of.get(source.layer, -1) == loop_of.get(target.layer) and _is_delay(model, target)
        )
    ]
    return _order_with_loops(order, forward)


def _is_delay(model: Analysed, port: InputPort) -> bool:
    """A delay heads its loop. A block only may hold one, so it says nothing about the order."""
    layer = model.network[port.layer]
    return not layer.bodies and model.op(layer).delays(layer, port.slot)


def _order_with_loops(layers: list[LayerId], edges: list[tuple[LayerId, LayerId]]) -> list[LayerId]:
    import networkx  # slow to import, and most networks have no cycle

    graph: networkx.DiGraph[LayerId] = networkx.DiGraph()
    graph.add_nodes_from(layers)
    graph.add_edges_from(edge for edge in edges if edge[0] != edge[1])

    def loops_among(members: set[LayerId]) -> Iterator[set[LayerId]]:
        components = networkx.strongly_connected_components(graph.subgraph(members))
        return (component for component in components if len(component) > 1)

    pending = list(loops_among(set(layers)))
    while pending:
        loop = pending.pop()
        # A loop's result is what the rest of the network reads. Opening it there can leave others.
        result = max(loop, key=lambda layer: (not loop.issuperset(graph[layer]), layer))
        graph.remove_edges_from([(result, user) for user in loop.intersection(graph[result])])
        pending += loops_among(loop)
    return list(networkx.lexicographical_topological_sort(graph))
