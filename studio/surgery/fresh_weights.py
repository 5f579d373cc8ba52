"""Initial values for a weight that exists already."""

import math
from dataclasses import replace

from studio.analysis import Analysis
from studio.document.weights import Weight
from studio.errors import EditError
from studio.graph import Tensor
from studio.ops import Analysed, Kind, WeightPlan
from studio.rewrite.weights import generate_weights, plan_for


def fresh_values(model: Analysed, weight: Weight) -> Tensor:
    """As a new layer of its reader's op would get, where that op says so."""
    tensor, name = weight.tensor, weight.layer.name
    plan = _readers_plan(model, weight)
    if not tensor.element.is_float and (plan is None or plan.fill is None):
        raise EditError(f"{name!r} is {tensor.element}; only floating-point values are generated.")
    kept = replace(plan or _guessed_plan(tensor), shape=tensor.shape, element=tensor.element)
    # Weights that are marked as generated would be remade in the shape and type of the plan.
    return replace(generate_weights(kept, name), generated=plan in (None, kept))


def _readers_plan(model: Analysed, weight: Weight) -> WeightPlan | None:
    for owner, key in weight.path:
        if key not in model.results[owner].bodies:
            return None
        model = model.results[owner].bodies[key]
    pending = [(model, port) for port in weight.users]
    while pending:
        scope, port = pending.pop()
        layer, op = scope.network[port.layer], scope.op(port.layer)
        if body := scope.results[layer.id].bodies.get(op.block_body):
            for inner in body.layers_of(Kind.INPUT)[port.slot : port.slot + 1]:
                pending += ((body, to) for _, to in body.network.outgoing(inner.id))
        elif op.makes_weights and isinstance(scope, Analysis):
            for spec, plan in (plan_for(scope, layer, True)[1] or {}).items():
                if spec.slot == port.slot:
                    return plan
    return None


def _guessed_plan(tensor: Tensor) -> WeightPlan:
    sizes = [size for size in tensor.shape if size > 1]
    if len(sizes) < 2:
        # Scales and variances are positive throughout; biases and means are not.
        is_scale = not tensor.is_missing and bool((tensor.array() > 0).all())
        return WeightPlan(tensor.shape, fill=float(is_scale))
    # A matrix may face either way, so both sizes count, as in Glorot's rule.
    return WeightPlan(tensor.shape, fan_in=sum(sizes) if len(sizes) == 2 else math.prod(sizes[1:]))
