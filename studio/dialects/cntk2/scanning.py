"""A recurrence over time within one layer's lowering."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import TypeAlias

from studio.dialects.cntk2.steps import shape_of
from studio.ops import LowerContext, Value

# Of a context for the body, the states and one step of each sequence: the next states.
Step: TypeAlias = Callable[..., Sequence[Value]]


@dataclass(frozen=True)
class Scanned:
    last: Sequence[Value]  # each state after the last step
    history: Sequence[Value]  # each state after every step, if that was asked for


def scan(
    ctx: LowerContext,
    step: Step,
    states: Sequence[Value],
    sequences: Sequence[Value],
    keep_history: bool = False,
) -> Scanned:
    """Walks along axis 1, through the padding too."""
    inner = copy(ctx)
    body = inner.emitter = ctx.emitter.nested()
    types = [state.type for state in states]
    for value in sequences:
        shape = shape_of(ctx, value)
        types.append(value.type.with_shape(shape[0], *shape[2:]))
    given = [body.input(f"{body.prefix}/given{at}", type) for at, type in enumerate(types)]
    results = [*step(inner, *given)] * (2 if keep_history else 1)
    for at, value in enumerate(results):
        body.output(body.emit("Identity", value), f"{body.prefix}/result{at}")
    attributes = {
        "num_scan_inputs": len(sequences),
        "scan_input_axes": [1] * len(sequences),
        "scan_output_axes": [1] * len(states) if keep_history else None,
    }
    values = ctx.emitter.emit_many(
        "Scan", [*states, *sequences], attributes, len(results), {"body": body}
    )
    return Scanned(values[: len(states)], values[len(states) :])
