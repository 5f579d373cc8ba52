"""Which layers give other values in each run."""

from studio.graph import Layer

_RANDOM_OPS = ("Random", "Bernoulli", "Multinomial")  # how their names begin


def draws(layer: Layer) -> bool:
    """Whether the layer, or one in its bodies, makes random numbers."""
    pending = [layer]
    while pending:
        layer = pending.pop()
        op = layer.op.name
        if op.startswith(_RANDOM_OPS) and op != "RandomSampleInclusionFrequency":
            return True
        pending += (inner for body in layer.bodies.values() for inner in body)
    return False
