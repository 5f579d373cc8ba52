"""Walks over a network. All use worklists, since real models are deep."""

import heapq
from collections.abc import Callable, Iterable

from studio.graph.layer import LayerId
from studio.graph.network import Network


def upstream(network: Network, roots: Iterable[LayerId]) -> set[LayerId]:
    """The roots and all that they depend on."""
    return _reach(roots, network.predecessors)


def downstream(network: Network, roots: Iterable[LayerId]) -> set[LayerId]:
    """The roots and all that depends on them."""
    return _reach(roots, network.successors)


def _reach(roots: Iterable[LayerId], step: Callable[[LayerId], list[LayerId]]) -> set[LayerId]:
    reached = set(roots)
    pending = list(reached)
    while pending:
        for neighbour in step(pending.pop()):
            if neighbour not in reached:
                reached.add(neighbour)
                pending.append(neighbour)
    return reached


def topological_order(network: Network) -> list[LayerId]:
    """Producers before consumers, and otherwise by id, so a sorted file keeps its order.

    Layers in or after a cycle come last, by id.
    """
    waiting = dict.fromkeys(network.layers, 0)
    consumers: dict[LayerId, list[LayerId]] = {}
    for target, source in network.sources.items():
        waiting[target.layer] += 1
        consumers.setdefault(source.layer, []).append(target.layer)
    ready = sorted(layer for layer, count in waiting.items() if not count)
    order = []
    while ready:
        order.append(heapq.heappop(ready))
        for consumer in consumers.get(order[-1], ()):
            waiting[consumer] -= 1
            if not waiting[consumer]:
                heapq.heappush(ready, consumer)
    return order + sorted(layer for layer, count in waiting.items() if count)


def cycles(network: Network) -> list[set[LayerId]]:
    """The strongly connected components that hold a cycle."""
    import networkx  # slow to import, and most networks have no cycle

    graph: networkx.DiGraph[LayerId] = networkx.DiGraph()
    graph.add_edges_from((source.layer, target.layer) for target, source in network.sources.items())
    return [
        members
        for members in networkx.strongly_connected_components(graph)
        if len(members) > 1 or graph.has_edge(min(members), min(members))
    ]
