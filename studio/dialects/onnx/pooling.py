"""Pooling and resizing."""

from dataclasses import replace

import numpy as np

from studio.dialects.onnx.operands import option, shape_if_known, sizes
from studio.dialects.onnx.schema_op import SchemaOp, refines, shaped
from studio.dialects.onnx.windows import check_lengths, describe_window, fit_to_rank, window_axes
from studio.graph import UNKNOWN, Dim, Layer, Shape, Values
from studio.ops import InferContext, Inferred, Invalid, Undetermined
from studio.ops.shape_rules import normalise_axes


@refines("AveragePool LpPool MaxPool")
class Pool(SchemaOp):
    def rule(self, ctx: InferContext) -> Inferred:
        if (kernel := option(ctx, "kernel_shape")) is None:
            raise Undetermined
        data = self.data(ctx, len(kernel) + 2)
        check_lengths(ctx, data)
        ceil = bool(option(ctx, "ceil_mode"))
        with ctx.blaming("kernel_shape"):
            pairs = zip(window_axes(ctx, kernel), data[2:], strict=True)
            pooled = shaped((*data[:2], *(axis.count(size, ceil) for axis, size in pairs)))
        return [pooled] * len(self.outputs)

    def data(self, ctx: InferContext, rank: int) -> Shape:
        """Batch, channels, then the axes that the window slides along."""
        return (UNKNOWN,) * rank if ctx.type(0).shape is None else ctx.shape(0, min_rank=3)

    def template(self) -> Layer:
        return replace(super().template(), awaits_weights=True)

    def adapt(self, ctx: InferContext) -> Values:
        return fit_to_rank(ctx)

    def summary(self, layer: Layer) -> str:
        return describe_window(layer)


@refines("GlobalAveragePool GlobalLpPool GlobalMaxPool")
class GlobalPool(SchemaOp):
    def rule(self, ctx: InferContext) -> Inferred:
        data = ctx.shape(0, min_rank=2)
        return shaped(data[:2] + (1,) * (len(data) - 2))


@refines("Resize Upsample")
class Resize(SchemaOp):
    reads_floats = True

    def rule(self, ctx: InferContext) -> Inferred:
        scales_slot = 2 if len(self.inputs) > 2 else 1
        # Opset 11 cannot omit `scales`, so an empty tensor stands for that.
        given = [s for s in (scales_slot, 3) if ctx.connected(s) and ctx.type(s).shape != (0,)]
        if not given and len(self.inputs) > 1:
            message = f"{self.id} has neither scales nor sizes."
            hint = "Connect a constant with one number for each axis to either."
            raise Invalid("unconnected-input", message, hint, scales_slot)
        if self.id.name == "Upsample" and self.version == 1:
            raise Undetermined
        slot = given[-1] if given else 0
        if len(given) == 2 and shape_if_known(ctx, 3) is None:
            raise Undetermined
        if slot == 3 and option(ctx, "keep_aspect_ratio_policy") not in (None, "stretch"):
            return self.standard(ctx)
        result = list(ctx.shape(0))
        with ctx.blaming("axes"):
            axes = normalise_axes(option(ctx, "axes") or range(len(result)), len(result))
        amounts = self._amounts(ctx, slot) or (UNKNOWN,) * len(axes)
        if len(amounts) != len(axes):
            message = f"{len(amounts)} numbers cannot resize {len(axes)} axes."
            raise Invalid(
                "wrong-shape", message, "Give one number for each axis.", slot or "scales"
            )
        for axis, amount in zip(axes, amounts, strict=True):
            result[axis] = _scale(result[axis], amount) if isinstance(amount, float) else amount
        return shaped(tuple(result))

    def _amounts(self, ctx: InferContext, slot: int) -> tuple[Dim | float, ...] | None:
        """Sizes, or scales as floats."""
        if slot == 3:
            return None if ctx.dims(3) is None else sizes(ctx, 3)
        values = ctx.array(slot) if slot else np.array(option(ctx, "scales"), float)
        if values is None:
            return None
        if not (np.isfinite(values) & (values > 0)).all():
            message = f"The scales are {values.tolist()}, but must be positive."
            raise Invalid("bad-shape", message, "Use 1 for an axis that stays.", slot or "scales")
        return tuple(map(float, values.ravel()))

    def summary(self, layer: Layer) -> str:
        return str(layer.attributes.get("mode", "nearest"))


def _scale(size: Dim, factor: float) -> Dim:
    if isinstance(size, int) and factor < 2**32:
        return int(np.float32(size) * np.float32(factor))  # in single precision, as runtimes do
    return size * int(factor) if factor.is_integer() else UNKNOWN
