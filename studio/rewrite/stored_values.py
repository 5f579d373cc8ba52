"""Changes the values that a constant layer stores, keeping their type and shape."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from studio.errors import EditError
from studio.graph import Array, ElementType, LayerRef, Tensor, format_shape
from studio.rewrite.edit import Edit


def write_values(edit: Edit, ref: LayerRef, values: ArrayLike, index: Any = ...) -> None:
    """As NumPy's `stored[index] = values`, but what the type cannot hold is refused."""
    layer = edit.layer(ref)
    tensor: Tensor = layer.attributes["value"]
    new = converted(values, tensor.element, layer.name)
    array = np.empty(tensor.shape, new.dtype) if index is ... else tensor.array().copy()
    try:
        array[index] = new
    except (IndexError, TypeError, ValueError) as error:
        raise EditError(
            f"{layer.name!r} has the shape {format_shape(tensor.shape)}: {error}."
        ) from None
    changed = Tensor.from_array(array, tensor.element)
    if not changed.same_values(tensor):
        edit.set_attribute(layer, "value", changed)


def converted(values: ArrayLike, element: ElementType, name: str) -> Array:
    """Floating-point types round to their nearest value. Any other loss is refused."""
    try:
        given = np.asarray(values)
        if given.dtype == element.dtype:
            return given
        if given.dtype.kind in "SUTMm" or (given.dtype.kind == "c" and element.dtype.kind != "c"):
            raise TypeError
        if given.dtype.kind not in "biufc":  # Python's huge integers, and the narrow types
            given = given.astype(np.float64)
    except (OverflowError, TypeError, ValueError):
        raise EditError(f"{name!r} takes an array of {element} numbers.") from None
    with np.errstate(all="ignore"):
        result = given.astype(element.dtype)
        lost = _lost(given, result, element)
    if lost.any():
        raise EditError(f"{name!r} is {element}, which cannot hold {given[lost].flat[0]}.")
    return result


def _lost(given: Array, result: Array, element: ElementType) -> Array:
    if element.is_integer or element is ElementType.BOOL:
        # The signs tell where a cast between signed and unsigned wrapped there and back.
        back = (result if element.is_native else result.astype(np.int8)).astype(given.dtype)
        return np.asarray((back != given) | ((given < 0) != (result.astype(np.float64) < 0)))
    if element.is_native:
        return np.asarray(np.isfinite(given) & ~np.isfinite(result))
    import ml_dtypes  # most models never get here

    # The narrow types may saturate, and may lack infinities and NaN.
    wide = result.astype(np.float64)
    largest = float(ml_dtypes.finfo(element.dtype).max)  # type: ignore[no-untyped-call]
    beyond = (np.abs(given) > largest) | ~np.isfinite(wide)
    kept = (wide == given) | (np.isnan(wide) & np.isnan(given))
    return np.asarray(np.where(np.isfinite(given), beyond, ~kept))
