"""The revisions of Interpolate."""

from collections.abc import Sequence
from dataclasses import replace

from studio.dialects.openvino.dialect import DIALECT
from studio.dialects.openvino.interpolation import (
    COORDINATE_MODES,
    ROUNDINGS,
    Interpolation,
    Method,
)
from studio.dialects.openvino.operands import known_ints, require_integer_lists
from studio.ops import Attribute, Input, LayerContext
from studio.ops.inference import Culprit
from studio.ops.values import BOOL, FLOAT, INTS, STRING


@DIALECT.op("Interpolate")
class Interpolate1(Interpolation):
    """Resizes axes to given sizes, with no shift by half a pixel (Interpolate-1)."""

    sizes = Input()
    axes = Attribute(INTS, required=True, initial=(2, 3))
    mode = replace(Interpolation.mode, choices=("nearest", "linear", "cubic", "area"))
    align_corners = Attribute(BOOL, default=True)

    def method(self, ctx: LayerContext) -> Method:
        coordinates = "align_corners" if ctx.attr(self.align_corners) else "asymmetric"
        return Method(True, coordinates, "simple", -0.75)

    def target(self, ctx: LayerContext) -> Input:
        return self.sizes

    def listed_axes(self, ctx: LayerContext) -> Sequence[int] | None:
        return ctx.attr(self.axes)

    def axes_culprit(self) -> Culprit:
        return self.axes


class WithMethod(Interpolation):
    axes: Input

    shape_calculation_mode = Attribute(
        STRING,
        required=True,
        initial="sizes",
        choices=("sizes", "scales"),
        doc="Whether sizes or scales decide.",
    )
    coordinate_transformation_mode = Attribute(
        STRING, default="half_pixel", choices=COORDINATE_MODES
    )
    nearest_mode = Attribute(STRING, default="round_prefer_floor", choices=(*ROUNDINGS, "simple"))
    cube_coeff = Attribute(FLOAT, default=-0.75)

    def method(self, ctx: LayerContext) -> Method:
        return Method(
            ctx.attr(self.shape_calculation_mode) == "sizes",
            ctx.attr(self.coordinate_transformation_mode),
            ctx.attr(self.nearest_mode),
            ctx.attr(self.cube_coeff),
        )

    def listed_axes(self, ctx: LayerContext) -> Sequence[int] | None:
        if not ctx.connected(self.axes):
            return range(len(ctx.shape(self.data)))
        require_integer_lists(ctx, self.axes)
        return known_ints(ctx, self.axes)


@DIALECT.op("Interpolate", opset=4)
class Interpolate4(WithMethod):
    """Resizes axes to given sizes or by given scales (Interpolate-4)."""

    sizes = Input()
    scales = Input()
    axes = Input(optional=True, doc="All axes if absent.")

    def target(self, ctx: LayerContext) -> Input:
        return self.sizes if self.method(ctx).by_sizes else self.scales


@DIALECT.op("Interpolate", opset=11)
class Interpolate11(WithMethod):
    """Resizes axes to given sizes or by given scales, also as Pillow does (Interpolate-11)."""

    scales_or_sizes = Input()
    axes = Input(optional=True, doc="All axes if absent.")
    mode = replace(
        Interpolation.mode,
        choices=(*Interpolation.mode.choices, "bilinear_pillow", "bicubic_pillow"),
    )

    def target(self, ctx: LayerContext) -> Input:
        return self.scales_or_sizes
