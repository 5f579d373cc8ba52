"""What ONNX layers need around them: opset imports and local functions."""

from collections.abc import Iterable, Iterator
from typing import Any

from studio.errors import EditError
from studio.graph import Layer, Network, Values
from studio.ops import Kind, dialect
from studio.rewrite.edit import Edit


class OpsetMismatch(EditError):
    """An op is defined differently in the opset of the network that it is to join."""


def functions_called(layers: Iterable[Layer], environment: Values) -> dict[str, Network]:
    """The local functions that these layers call, be it through bodies or other functions."""
    functions = environment.get("functions", {})
    called = {_key(layer) for layer in _all_within(layers, environment)} if functions else ()
    return {key: function for key, function in functions.items() if key in called}


def needed_properties(edit: Edit, layers: Iterable[Layer], source: Values) -> Values:
    """The properties to set so that these layers mean what they meant in `source`."""
    if "opsets" not in source:
        return {}
    layers, target = list(layers), edit.environment
    opsets, functions = dict(target["opsets"]), dict(target.get("functions", {}))
    called = functions_called(layers, source)
    for key, function in called.items():
        if functions.setdefault(key, function) != function:
            raise EditError(
                f"Both networks define a function {key.removesuffix('::')!r}, but differently."
            )
    imported = {
        domain: version
        for owner in (*(function.properties for function in called.values()), source)
        for domain, version in owner["opsets"].items()
    }
    for layer in _all_within(layers, source):
        kind, domain = dialect("onnx").definition(layer.op, source).kind, layer.op.domain
        if kind in (Kind.COMPUTE, Kind.UNKNOWN) or layer.op.name == "Constant":
            version = imported.get(domain, 1)
            if opsets.setdefault(domain, version) != version and _key(layer) not in called:
                _require_same_revision(layer, version, opsets[domain])
    wanted: dict[str, Any] = {"opsets": opsets, "functions": functions}
    return {key: value for key, value in wanted.items() if value != target.get(key, {})}


def _require_same_revision(layer: Layer, source: int, target: int) -> None:
    from onnx import defs  # slow to import

    name, domain = layer.op.name, layer.op.domain
    revisions = {
        defs.get_schema(name, opset, domain).since_version if defs.has(name, opset, domain) else 0
        for opset in (source, target)
    }
    if len(revisions) > 1 or 0 in revisions:
        raise OpsetMismatch(
            f"Layer {layer.name!r} is the {layer.op} of opset {source}, which is not the "
            f"{layer.op} of this network's opset {target}. Convert one of the two models first."
        )


def _key(layer: Layer) -> str:
    name = layer.op.name
    return f"{layer.op.domain}::{name}{'' if '::' in name else '::'}"


def _all_within(layers: Iterable[Layer], environment: Values) -> Iterator[Layer]:
    pending, unseen = list(layers), dict(environment.get("functions", {}))
    while pending:
        yield (layer := pending.pop())
        for network in (*layer.bodies.values(), unseen.pop(_key(layer), None)):
            pending += network or ()
