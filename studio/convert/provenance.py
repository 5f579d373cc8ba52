"""Where a layer that a conversion made came from. Projects keep it; model files cannot."""

from typing import NamedTuple

from studio.graph import Layer, Values

_KEY = "provenance"


class Provenance(NamedTuple):
    made_by: str  # the pass
    op: str  # of the layer that it replaced
    layer: str  # that layer's name


def provenance_record(made_by: str, replaced: Layer) -> Values:
    return {_KEY: (made_by, str(replaced.op), replaced.name)}


def provenance_of(layer: Layer) -> Provenance | None:
    match layer.record.get(_KEY):
        case (str(made_by), str(op), str(name)):
            return Provenance(made_by, op, name)
    return None
