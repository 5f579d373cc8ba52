"""A CNTK node has a uid and a name, which may be empty or repeated. A layer has one name."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from studio.graph import Layer, Values


class Identity(NamedTuple):
    uid: str  # empty if it has none yet
    name: str


def layer_names(nodes: Sequence[Identity]) -> list[str]:
    """Each goes by its name if no other has that, else by its uid."""
    counts = Counter(node.name for node in nodes)
    return [node.name if node.name and counts[node.name] == 1 else node.uid for node in nodes]


def identity_record(node: Identity, layer_name: str) -> Values:
    """What a reader puts into the layer's record."""
    return {"uid": node.uid, "name": node.name, "known_as": layer_name}


def identity_of(layer: Layer) -> Identity:
    """What a writer stores. A layer that is new or renamed is stored under the layer's name."""
    record = layer.record
    unchanged = record.get("known_as") == layer.name
    return Identity(record.get("uid", ""), record["name"] if unchanged else layer.name)


def uid_names(layer: Layer, slot: int) -> tuple[str, ...]:
    """What an output can be asked for by, apart from its name."""
    if not (uid := layer.record.get("uid")):
        return ()
    return (f"{uid}_Output_{slot}",) if slot else (f"{uid}_Output_0", uid)
