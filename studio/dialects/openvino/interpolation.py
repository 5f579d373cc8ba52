"""Resizing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from studio.dialects import folding
from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.operands import (
    constant_ints,
    known_ints,
    numeric_element,
    require_integer_lists,
)
from studio.graph import UNKNOWN, Array, Dim, ElementType, Layer, Shape, TensorType, is_static
from studio.ops import (
    Attribute,
    Category,
    InferContext,
    Inferred,
    Input,
    Invalid,
    LayerContext,
    LowerContext,
    Op,
    Output,
    Value,
)
from studio.ops.shape_rules import normalise_axes
from studio.ops.values import BOOL, FLOAT, INTS, STRING

_COORDINATE_MODES = (
    "half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn", "align_corners",
)  # fmt: skip
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


@dataclass(frozen=True)
class _Resizing:
    """Of one axis, after padding."""

    axis: int
    before: Dim
    after: Dim
    scale: float | None = None  # None: after / before

    @property
    def shrinks(self) -> bool | None:
        if self.scale is not None:
            return self.scale < 1
        sizes = self.before, self.after
        return sizes[1] < sizes[0] if is_static(sizes) else None

    @property
    def onnx_agrees_on_size(self) -> bool:
        if self.scale is None or not isinstance(self.before, int):
            return True
        # ONNX's shape inference multiplies in float64, and ONNX Runtime in float32.
        exact = self.scale * self.before
        return self.after == int(exact) == int(np.float32(exact))


@DIALECT.op("Interpolate", opset=4)
class Interpolate(Op):
    """Resizes axes to given sizes or by given scales (Interpolate-4)."""

    category = Category.POOLING

    data = Input()
    sizes = Input()
    scales = Input()
    axes = Input(optional=True, doc="All axes if absent.")
    output = Output()
    mode = Attribute(
        STRING,
        required=True,
        initial="nearest",
        choices=("nearest", "linear", "linear_onnx", "cubic"),
    )
    shape_calculation_mode = Attribute(
        STRING,
        required=True,
        initial="sizes",
        choices=("sizes", "scales"),
        doc="Which of these two inputs counts.",
    )
    coordinate_transformation_mode = Attribute(
        STRING, default="half_pixel", choices=_COORDINATE_MODES
    )
    nearest_mode = Attribute(STRING, default="round_prefer_floor", choices=(*_ROUNDINGS, "simple"))
    antialias = Attribute(BOOL, default=False)
    pads_begin = Attribute(INTS, default=(0,), minimum=0, doc="Zeros added before resizing.")
    pads_end = Attribute(INTS, default=(0,), minimum=0, doc="Zeros added before resizing.")
    cube_coeff = Attribute(FLOAT, default=-0.75)

    def infer(self, ctx: InferContext) -> Inferred:
        element = numeric_element(ctx, self.data)
        require_integer_lists(ctx, self.sizes, self.axes)
        if (shape := ctx.type(self.data).shape) is None:
            return TensorType(element)
        if ctx.connected(self.axes) and known_ints(ctx, self.axes) is None:
            return TensorType(element, (UNKNOWN,) * len(shape))
        with ctx.blaming(self.axes):
            resized = {item.axis: item.after for item in self._plan(ctx)}
        padded = enumerate(self._padded(ctx))
        return TensorType(element, tuple(resized.get(axis, size) for axis, size in padded))

    def _pads(self, ctx: LayerContext) -> list[tuple[int, ...]]:
        rank = len(ctx.shape(self.data))
        return [(ctx.attr(side) + (0,) * rank)[:rank] for side in (self.pads_begin, self.pads_end)]

    def _padded(self, ctx: LayerContext) -> Shape:
        return tuple(
            n + a + b for n, a, b in zip(ctx.shape(self.data), *self._pads(ctx), strict=True)
        )

    def _axes(self, ctx: LayerContext) -> Sequence[int]:
        rank = len(ctx.shape(self.data))
        if not ctx.connected(self.axes):
            return range(rank)
        return normalise_axes(known_ints(ctx, self.axes) or (), rank)

    def _target(self, ctx: LayerContext) -> Input:
        return self.sizes if ctx.attr(self.shape_calculation_mode) == "sizes" else self.scales

    def _plan(self, ctx: LayerContext) -> list[_Resizing]:
        """The axes that change, or may."""
        shape, axes, port = self._padded(ctx), self._axes(ctx), self._target(ctx)
        values = ctx.fact(port).values()
        targets = [UNKNOWN] * len(axes) if values is None else values.ravel().tolist()
        if len(targets) != len(axes) or any(
            isinstance(target, int | float) and not 0 < target < 2**31 for target in targets
        ):
            raise Invalid(
                "bad-resize",
                f"The {port.name} [{', '.join(map(str, targets))}] do not suit {len(axes)} axes.",
                "Give a number above 0 for each resized axis.",
                port,
            )
        pairs = zip(axes, targets, strict=True)
        if port is self.sizes or values is None:
            return [_Resizing(a, shape[a], n) for a, n in pairs if n != shape[a] or n == UNKNOWN]
        scales = zip(axes, values.ravel().tolist(), strict=True)
        scaled = [_Resizing(a, shape[a], _scaled(shape[a], s), s) for a, s in scales if s != 1]
        # OpenVINO leaves an axis alone if its size stays, whatever the scale.
        return [item for item in scaled if item.after != item.before or item.after == UNKNOWN]

    def lower(self, ctx: LowerContext) -> Value:
        if ctx.connected(self.axes):
            constant_ints(ctx, self.axes)
        value, plan, mode = ctx.value(self.data), self._plan(ctx), ctx.attr(self.mode)
        begin, end = self._pads(ctx)
        if any(begin + end):
            value = ctx.emit("Pad", value, ctx.ints(begin + end))
        may_shrink = any(item.shrinks is not False for item in plan)
        if mode == "linear" and ctx.attr(self.antialias) and may_shrink:
            ctx.refuse("shrinking with antialias cannot be computed; turn antialias off")
        if plan and self._fits_resize(ctx, plan):
            return self._resize(ctx, value, plan)
        for item in plan:
            value = self._sample(ctx, value, item)
        return value

    def _rounding(self, ctx: LowerContext, plan: Sequence[_Resizing]) -> str | None:
        """None if it is not the same for all these axes, or not known."""
        if (rounding := ctx.attr(self.nearest_mode)) != "simple":
            return rounding
        shrinks = {item.shrinks for item in plan}
        return "ceil" if shrinks == {True} else "floor" if shrinks == {False} else None

    def _fits_resize(self, ctx: LowerContext, plan: Sequence[_Resizing]) -> bool:
        """Whether ONNX's Resize has this variant, and ONNX Runtime computes it."""
        if ctx.attr(self.coordinate_transformation_mode) == "tf_half_pixel_for_nn":
            return False
        if not all(item.onnx_agrees_on_size for item in plan):
            return False
        mode, rank = ctx.attr(self.mode), len(ctx.shape(self.data))
        if mode == "nearest":
            return self._rounding(ctx, plan) is not None
        ranks = (2, 4) if mode == "cubic" else (2, 3, 4, 5)
        return rank in ranks and (rank < 4 or all(item.axis >= 2 for item in plan))

    def _resize(self, ctx: LowerContext, value: Value, plan: Sequence[_Resizing]) -> Value:
        mode, port = ctx.attr(self.mode).removesuffix("_onnx"), self._target(ctx)
        element = ElementType.INT64 if port is self.sizes else ElementType.FLOAT32
        if (given := ctx.array(port)) is None:
            axes, target = self._axes(ctx), folding.cast(ctx, ctx.value(port), element)
        else:
            by_axis = dict(zip(self._axes(ctx), given.ravel(), strict=True))
            axes = sorted(item.axis for item in plan)
            target = ctx.constant([by_axis[axis] for axis in axes], element)
        return ctx.emit(
            "Resize",
            value,
            None,
            *([None, target] if port is self.sizes else [target]),
            axes=axes,
            mode=mode,
            coordinate_transformation_mode=ctx.attr(self.coordinate_transformation_mode),
            nearest_mode=self._rounding(ctx, plan) if mode == "nearest" else None,
            cubic_coeff_a=ctx.attr(self.cube_coeff) if mode == "cubic" else None,
        )

    def _sample(self, ctx: LowerContext, value: Value, item: _Resizing) -> Value:
        """Resize one axis by gathering from positions that are worked out here."""
        mode, sizes = ctx.attr(self.mode), (item.before, item.after)
        if not is_static(sizes):
            ctx.refuse("this kind of resizing needs fixed sizes; give the input a fixed shape")
        before, after = sizes
        how = ctx.attr(self.coordinate_transformation_mode)
        positions = _source_positions(how, before, after, item.scale)

        def tap(indices: Array) -> Value:
            return folding.take(ctx, value, item.axis, np.clip(indices, 0, before - 1).astype(int))

        if mode == "nearest":
            return tap(_ROUNDINGS[self._rounding(ctx, [item]) or ""](positions))
        if value.type.element and not value.type.element.is_float:
            ctx.refuse("this kind of resizing needs floating-point data; put a Convert before it")
        trailing = (1,) * (len(ctx.shape(self.data)) - item.axis - 1)
        total = None
        for offset in (-1, 0, 1, 2) if mode == "cubic" else (0, 1):
            indices = np.floor(positions) + offset
            distance = np.abs(positions - indices)
            weights = (
                _cubic(distance, ctx.attr(self.cube_coeff)) if mode == "cubic" else 1 - distance
            )
            term = ctx.emit("Mul", tap(indices), ctx.like(weights.reshape(-1, *trailing), value))
            total = ctx.emit("Add", total, term) if total else term
        assert total is not None
        return total

    def summary(self, layer: Layer) -> str:
        return str(layer.attributes.get("mode", ""))


def _scaled(size: Dim, scale: float) -> Dim:
    if not isinstance(size, int):
        return size * int(scale) if scale == int(scale) else UNKNOWN
    # OpenVINO nudges the scale, so that 3 × (1/3) is 1.
    return int(np.float32(size) * (np.float32(scale) + np.float32(1e-6)))


def _source_positions(how: str, before: int, after: int, scale: float | None) -> Array:
    """Where in the input each output lies. In float32, since that decides how ties round."""
    factor = np.float32(after / before if scale is None else scale)
    index: Array = np.arange(after, dtype=np.float32)
    if after == 1 and how in ("pytorch_half_pixel", "align_corners"):
        return index
    if how == "align_corners":
        return np.asarray(index * (before - 1) / (after - 1))
    if how == "asymmetric":
        return np.asarray(index / factor)
    return (index + 0.5) / factor - (0 if how == "tf_half_pixel_for_nn" else 0.5)


def _cubic(distance: Array, a: float) -> Array:
    """Keys' kernel."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.asarray(np.where(distance <= 1, near, far))
