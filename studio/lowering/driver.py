"""Applies ops' lowerings, dialect by dialect, and remembers where each new layer came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from studio.analysis import infer_layer
from studio.errors import LayerError
from studio.graph import Diagnostic, Layer, LayerId, OutputPort, Severity
from studio.graph.traversal import topological_order
from studio.ops import Analysed, Emitter, Invalid, Kind, LowerContext, Undetermined, Value, dialect
from studio.progress import Progress, silent, tracked
from studio.rewrite.selection import select_outputs


@dataclass(frozen=True)
class Lowered:
    model: Analysed
    provenance: Mapping[LayerId, LayerId]  # for each of its layers, the user's layer


class _Refusal(Exception):
    def __init__(self, layer: Layer, reason: str) -> None:
        self.layer, self.reason = layer, reason


def lower(
    model: Analysed,
    outputs: Mapping[str, OutputPort],
    to: str = "onnx",
    progress: Progress = silent,
) -> Lowered:
    """The part of the model that gives these outputs, in the dialect `to`.

    Raises LayerError if that part has an error or cannot be expressed there.
    """
    current = select_outputs(model, outputs)
    require_sound(current)
    provenance = {key: key for key in current.network.layers if key in model.network.layers}
    while current.dialect.name != to:
        if current.dialect.successor is None:
            raise LayerError(f"{model.dialect.title} cannot be converted to {dialect(to).title}.")
        emitter = Emitter(dialect(current.dialect.successor), infer_layer)
        try:
            _lower_network(current, emitter, progress)
        except _Refusal as refusal:
            layer = model.network[provenance[refusal.layer.id]]
            raise LayerError(f"{_describe(layer)}: {refusal.reason}", layer.id) from None
        provenance = {
            key: provenance[origin]
            for key, origin in emitter.provenance.items()
            if origin is not None and origin in provenance
        }
        emitted = emitter.finish()
        # Lowerings leave constants behind that they replaced by rearranged ones.
        current = select_outputs(emitted, emitted.outputs())
    return Lowered(current, provenance)


def _describe(layer: Layer) -> str:
    return f"Layer {layer.name!r} ({layer.op})"


def require_sound(model: Analysed) -> None:
    """Raises LayerError for the first error, naming its layer."""
    errors: list[Diagnostic] = [
        item
        for key in sorted(model.results)
        for item in model.results[key].diagnostics
        if item.severity is Severity.ERROR
    ]
    if errors:
        first = errors[0]
        place = "" if first.layer is None else f"{_describe(model.network[first.layer])}: "
        raise LayerError(f"{place}{first.message} {first.hint}".strip(), first.layer)


def _lower_network(model: Analysed, emitter: Emitter, progress: Progress) -> None:
    fed = []
    # Inputs come first, so that their names are still free.
    for layer in model.layers_of(Kind.INPUT):
        emitter.origin = layer.id
        fed.append(emitter.input(layer.name, model.type(layer.outputs[0])))
    values = _lower_layers(model, emitter, fed, progress, top_level=True)
    emitter.origin = None
    for layer, value in zip(model.layers_of(Kind.OUTPUT), values, strict=True):
        emitter.output(value, model.output_name(layer))


def _lower_body(body: Analysed, emitter: Emitter, inputs: Sequence[Value]) -> list[Value]:
    prefix = emitter.prefix
    try:
        return _lower_layers(body, emitter, inputs, silent, top_level=False)
    except _Refusal as refusal:
        reason = f"in its body, at {refusal.layer.name!r}: {refusal.reason}"
        raise Invalid("cannot-lower", reason, "") from None
    finally:
        emitter.prefix = prefix


def _lower_layers(
    model: Analysed, emitter: Emitter, inputs: Sequence[Value], progress: Progress, top_level: bool
) -> list[Value]:
    """Returns the values of the Output layers, in order."""
    network = model.network
    fed = dict(zip((layer.id for layer in model.layers_of(Kind.INPUT)), inputs, strict=True))
    values: dict[OutputPort | None, Value] = {}
    for key in tracked(topological_order(network), "Converting", progress):
        layer = network.layers[key]
        if model.op(layer).kind is Kind.OUTPUT:
            continue
        emitter.prefix = layer.name
        if top_level:
            emitter.origin = key
        operands = [values.get(network.source_of(port)) for port in layer.inputs]
        ctx = LowerContext(
            model, layer, [fed[key]] if key in fed else operands, emitter, _lower_body
        )
        results = _lower_layer(ctx)
        for port, value in zip(layer.outputs, results[: len(layer.outputs)], strict=True):
            values[port] = value
            if top_level and key not in fed:
                emitter.name_tensor(value, layer.tensor_name(port.slot))
    return [values[network.source_of(layer.inputs[0])] for layer in model.layers_of(Kind.OUTPUT)]


def _lower_layer(ctx: LowerContext) -> Sequence[Value]:
    try:
        lowered = ctx.op.lower(ctx)
    except Invalid as invalid:
        reason = f"{invalid.message.rstrip('.')}. {invalid.hint}".strip()
        raise _Refusal(ctx.layer, reason) from None
    except Undetermined:
        raise _Refusal(ctx.layer, "the shape of its input is not known.") from None
    return [lowered] if isinstance(lowered, Value) else lowered
