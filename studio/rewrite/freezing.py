"""Whether training may change a constant layer's values."""

from studio.errors import EditError
from studio.graph import Layer, LayerRef
from studio.ops import Analysed, Kind
from studio.rewrite.edit import Edit

_RATE = "learningRateMultiplier"  # cntk1
_CONSTANT, _PARAMETER = "Constant", "Parameter"  # cntk2
_MARK = "frozen"  # in the record, where the format has no word for it; only a project keeps it


def is_frozen(model: Analysed | Edit, layer: LayerRef) -> bool:
    """A Layer is judged as it is given, so it may be one of a body's."""
    constant = layer if isinstance(layer, Layer) else model.network[layer]
    match constant.op.dialect:
        case "cntk1":
            return not constant.attributes.get(_RATE, 1.0)
        case "cntk2":
            return constant.op.name == _CONSTANT
    return bool(constant.record.get(_MARK))


def set_frozen(edit: Edit, layer: LayerRef, frozen: bool) -> None:
    constant = edit.layer(layer)
    if edit.op(constant).kind is not Kind.CONSTANT:
        raise EditError(f"{constant.name!r} holds no weights, so it cannot be frozen or unfrozen.")
    if is_frozen(edit, constant) == frozen:
        return
    match constant.op.dialect:
        case "cntk1":
            edit.set_attribute(constant, _RATE, 0.0 if frozen else 1.0)
        case "cntk2":
            edit.update(constant, op=constant.op._replace(name=_CONSTANT if frozen else _PARAMETER))
        case _:
            record = {key: value for key, value in constant.record.items() if key != _MARK}
            edit.update(constant, record={**record, _MARK: True} if frozen else record)
