"""The networks inside a network: bodies and ONNX's local functions, and how to edit them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

from studio.document import Document
from studio.document.editable import Editable
from studio.document.scopes import BodyScope, Scope
from studio.errors import EditError
from studio.graph import LayerId, Network, Values
from studio.rewrite import Edit

# Owners and keys, from the outside in. A local function has no owner.
BodyPath: TypeAlias = tuple[tuple[LayerId | None, str], ...]

_FUNCTIONS = "functions"


def networks(outermost: Network) -> Iterator[tuple[BodyPath, Network, str]]:
    """A network and all within it, outer ones first, each with a prefix for labels."""
    pending: list[tuple[BodyPath, Network, str]] = [((), outermost, "")]
    for key, function in outermost.properties.get(_FUNCTIONS, {}).items():
        pending.append((((None, key),), function, f"{key.removesuffix('::')} › "))
    for path, network, prefix in pending:
        yield path, network, prefix
        for layer in network:
            for key, body in layer.bodies.items():
                owner = layer.name if len(layer.bodies) == 1 else f"{layer.name} ({key})"
                pending.append(((*path, (layer.id, key)), body, f"{prefix}{owner} › "))


def scope_at(document: Document, path: BodyPath) -> Scope:
    """Good for one edit, after which an inner scope is out of date."""
    scope: Scope = document
    for owner, key in path:
        if owner is None:
            scope = _FunctionScope(document, key)
        elif key in scope.network[owner].bodies:
            scope = BodyScope(scope, owner, key)
        else:
            raise EditError(f"{scope.network[owner].name!r} has no body {key!r}.")
    return scope


class _FunctionScope(Editable):
    """Edits a copy of a function that can see the other functions, and writes it back."""

    def __init__(self, document: Document, key: str) -> None:
        self._document, self._key = document, key
        self._functions = document.network.properties.get(_FUNCTIONS, {})
        if (function := self._functions.get(key)) is None:
            raise EditError(f"The model has no function {key!r}.")
        properties = {**function.properties, _FUNCTIONS: self._functions}
        super().__init__(_with_properties(function, properties))

    @contextmanager
    def edit(self, label: str) -> Iterator[Edit]:
        with super().edit(label) as edit:
            yield edit
        if edit.changes:
            own = {k: value for k, value in self.network.properties.items() if k != _FUNCTIONS}
            function = _with_properties(self.network, own)
            with self._document.edit(label) as outer:
                outer.set_property(_FUNCTIONS, {**self._functions, self._key: function})


def _with_properties(network: Network, properties: Values) -> Network:
    return Network(
        network.dialect, network, network.sources, properties, network.positions, network.next_id
    )
