"""Takes a network from dialect to dialect, and remembers where each new layer came from."""

from collections.abc import Mapping
from dataclasses import dataclass

from studio.analysis import Analysis, infer_layer
from studio.errors import LayerError
from studio.graph import Layer, LayerId, OutputPort, Severity
from studio.graph.collector import collector_paused
from studio.lowering.translation import Refusal, Rules, Translation
from studio.ops import Analysed, Emitter, dialect
from studio.ops.emitter import Merging
from studio.progress import Progress, silent
from studio.rewrite.inlining import inline_blocks
from studio.rewrite.selection import select_outputs


@dataclass(frozen=True)
class Lowered:
    model: Analysed
    provenance: Mapping[LayerId, LayerId]  # for each of its layers, the user's layer


@collector_paused()
def lower(
    model: Analysed,
    outputs: Mapping[str, OutputPort],
    to: str = "onnx",
    progress: Progress = silent,
    with_lengths: bool = False,
    merging: Merging = Merging.ALL,
) -> Lowered:
    """The part of the model that gives these outputs, in the dialect `to`.

    With `with_lengths`, each sequence input gains an input NAME.lengths.
    Raises LayerError if that part has an error or cannot be expressed there.
    """
    current = _select(model, outputs)
    while (source := current.model.dialect).name != to:
        if source.successor is None:
            raise LayerError(f"{model.dialect.title} cannot be converted to {dialect(to).title}.")
        current = _step(model, current, source.successor, Rules(), progress, with_lengths, merging)
    return current


@collector_paused()
def translate(
    model: Analysed,
    outputs: Mapping[str, OutputPort],
    to: str,
    rules: Rules,
    progress: Progress = silent,
) -> Lowered:
    """As `lower`, but in one step and by other rules than the ops' own."""
    return _step(model, _select(model, outputs), to, rules, progress)


def require_sound(model: Analysed) -> None:
    """Raises LayerError for the first error, naming its layer."""
    for key in sorted(model.results):
        for item in model.results[key].diagnostics:
            if item.severity is Severity.ERROR:
                place = "" if item.layer is None else f"{_describe(model.network[item.layer])}: "
                raise LayerError(f"{place}{item.message} {item.hint}".strip(), item.layer)


def _select(model: Analysed, outputs: Mapping[str, OutputPort]) -> Lowered:
    selected = select_outputs(model, outputs)
    require_sound(selected)
    kept = selected.network.layers.keys() & model.network.layers.keys()
    return Lowered(selected, {key: key for key in kept})


def _step(
    model: Analysed,
    current: Lowered,
    to: str,
    rules: Rules,
    progress: Progress,
    with_lengths: bool = False,
    merging: Merging = Merging.ALL,
) -> Lowered:
    current = _without_blocks(current)
    target = dialect(to)
    properties = target.lowered_properties(current.model.environment)
    emitter = Emitter(
        target,
        infer_layer,
        properties=properties,
        with_lengths=with_lengths,
        merging=merging,
    )
    try:
        Translation(current.model, emitter, rules, top_level=True).whole(progress)
    except Refusal as refusal:
        layer = model.network[current.provenance[refusal.layer.id]]
        inside = refusal.layer.name.removeprefix(f"{layer.name}/")
        place = f", at {inside!r}" if model.op(layer).block_body else ""
        raise LayerError(f"{_describe(layer)}{place}: {refusal.reason}", layer.id) from None
    emitted = emitter.finish()
    # Lowerings leave constants behind that they replaced by rearranged ones.
    pruned = select_outputs(emitted, emitted.outputs())
    return Lowered(pruned, _chained(emitter.provenance, current.provenance))


def _without_blocks(current: Lowered) -> Lowered:
    """A loop may pass through blocks, and a block may join parts that form no loop at all."""
    if (inlined := inline_blocks(current.model)) is None:
        return current
    flat = Analysis(inlined.network)
    provenance = _chained(inlined.provenance, current.provenance)
    pruned = select_outputs(flat, flat.outputs())
    try:
        require_sound(pruned)
    except LayerError as error:
        raise LayerError(
            str(error), provenance.get(-1 if error.layer is None else error.layer)
        ) from None
    return Lowered(pruned, provenance)


def _chained(
    later: Mapping[LayerId, LayerId | None], earlier: Mapping[LayerId, LayerId]
) -> dict[LayerId, LayerId]:
    return {key: earlier[at] for key, at in later.items() if at is not None and at in earlier}


def _describe(layer: Layer) -> str:
    return f"Layer {layer.name!r} ({layer.op})"
