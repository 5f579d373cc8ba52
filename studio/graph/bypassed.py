"""Which layers are bypassed. Only the outermost network of a document keeps such a record."""

from collections.abc import Mapping

from studio.graph.layer import LayerId
from studio.graph.network import Network

BYPASS_KEY = "view.bypassed"
Records = Mapping[str, tuple[tuple[LayerId, int], ...]]


def bypass_records(network: Network) -> Records:
    """By layer id, as text: the layer and slot of each former consumer."""
    records: Records = network.properties.get(BYPASS_KEY, {})
    return records


def is_bypassed(network: Network, layer: LayerId) -> bool:
    """A layer that has been given a consumer again is no longer bypassed."""
    recorded = str(layer) in bypass_records(network) and layer in network.layers
    return recorded and not network.outgoing(layer)


def bypassed_layers(network: Network) -> list[LayerId]:
    recorded = (int(key) for key in bypass_records(network) if key.isdecimal())
    return [layer for layer in recorded if is_bypassed(network, layer)]
