"""Node names. CNTK compares them without case, and its v2 API packs a uid and a name into one."""

import re
from collections import Counter
from collections.abc import Sequence

from studio.dialects.cntk2.identity import Identity, identity_of
from studio.graph import Layer, LayerId
from studio.graph.names import unique_name

_MANGLED = re.compile("__v2libuid__(.*?)__v2libname__(.*)", re.DOTALL)


def unmangled(node_name: str) -> Identity:
    found = _MANGLED.fullmatch(node_name)
    return Identity(*found.groups()) if found else Identity("", node_name)


def mangled(node: Identity) -> str:
    return f"__v2libuid__{node.uid}__v2libname__{node.name}" if node.uid else node.name


def wanted_identity(layer: Layer) -> Identity:
    """Under which its tensor is found by the name that it has here."""
    node = identity_of(layer)
    return Identity(node.uid, layer.output_slots[0].name or node.name)


class NodeNames:
    """Hands out names that differ in more than case, each of which CNTK reads as the one wanted."""

    def __init__(self, reserved: Sequence[str], nodes: Sequence[Identity]) -> None:
        self._taken = {name.lower() for name in reserved}
        self._uids = {node.uid for node in nodes if node.uid}
        # CNTK numbers the nodes that have no uid, and can hit one that another node brought along.
        self._always_mangles = bool(self._uids)
        self._used_uids: set[str] = set()

    def keep(self, name: str) -> bool:
        """Take a name just as it is, if it is free."""
        uid = unmangled(name).uid
        if name.lower() in self._taken or uid in self._used_uids:
            return False
        self._taken.add(name.lower())
        self._used_uids.update([uid] if uid else [])
        return True

    def claim(self, node: Identity, op: str) -> str:
        may_be_plain = not self._always_mangles and not _MANGLED.match(node.name)
        while not ((node.uid or may_be_plain) and self.keep(mangled(node))):
            uid = unique_name(f"{op}_{len(self._taken)}", self._uids)
            self._uids.add(uid)
            node = Identity(uid, node.name)
        return mangled(node)


def distinct_identities(layers: Sequence[Layer], other_names: set[str]) -> dict[LayerId, Identity]:
    """A layer that goes by its uid gives up a name that would now be taken for its own."""
    wanted = {layer.id: wanted_identity(layer) for layer in layers}
    by_uid = {x.id for x in layers if x.name == wanted[x.id].uid != wanted[x.id].name}
    counts = Counter(wanted[key].name for key in by_uid)
    in_use = other_names | {node.name for key, node in wanted.items() if key not in by_uid}
    for key in by_uid:
        uid, name = wanted[key]
        if counts[name] == 1 or name in in_use:
            wanted[key] = Identity(uid, "")
    return wanted
