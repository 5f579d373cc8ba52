"""StridedSlice, whose begin_mask and end_mask mean the reverse of their successors."""

from dataclasses import asdict, replace

from studio.dialects.ie.dialect import DIALECT
from studio.dialects.ie.tensors import moved, operand, whole_numbers
from studio.dialects.openvino import slicing
from studio.ops import InferContext, Inferred, LayerContext, LowerContext, Value


@DIALECT.op("StridedSlice")
class StridedSlice(slicing.StridedSlice):
    """Takes begin:end:stride along each axis."""

    begin_mask = replace(
        slicing.StridedSlice.begin_mask,
        initial=(1,),
        doc="0: ignore begin, and start at the start.",
    )
    end_mask = replace(
        slicing.StridedSlice.end_mask, initial=(1,), doc="0: ignore end, and go to the very end."
    )

    def infer(self, ctx: InferContext) -> Inferred:
        if (bounds := self._constant_bounds(ctx)) is None:
            return moved(ctx, self.data, ctx.hint().shape)
        begin, end, strides = map(tuple, bounds)
        with ctx.blaming(self.begin):
            steps = slicing.plan_slice(ctx.shape(self.data), begin, end, strides, self._masks(ctx))
        return moved(ctx, self.data, slicing.sliced_shape(steps))

    def lower(self, ctx: LowerContext) -> Value:
        if (bounds := self._constant_bounds(ctx)) is None:
            ctx.refuse("its begin, end and stride must be constants")
        masks = {f"{key}_mask": mask for key, mask in asdict(self._masks(ctx)).items()}
        data = operand(ctx, self.data, ctx.output_type().element)
        return ctx.emit("StridedSlice", data, *map(ctx.ints, bounds), **masks)

    def _constant_bounds(self, ctx: LayerContext) -> tuple[list[int], list[int], list[int]] | None:
        begin, end = whole_numbers(ctx, self.begin), whole_numbers(ctx, self.end)
        if begin is None or end is None:
            return None
        strides = whole_numbers(ctx, self.stride) if ctx.connected(self.stride) else [1] * len(end)
        return None if strides is None else (begin, end, strides)

    def _masks(self, ctx: LayerContext) -> slicing.Masks:
        begin, end, *others = (ctx.attr(mask) for mask in self.attributes.values())
        return slicing.Masks([1 - bit for bit in begin], [1 - bit for bit in end], *others)
