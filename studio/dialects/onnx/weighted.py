"""What the ops that generate their own weights have in common."""

from collections.abc import Mapping, Sequence

from studio.dialects.onnx.schema_op import SchemaOp
from studio.graph import Dim, ElementType, Severity, Values, format_shape
from studio.ops import Attribute, Fact, InferContext, Input, Invalid, WeightPlan
from studio.ops.values import INT


class Weighted(SchemaOp):
    """Input 0 is the data, and input 1 the first of the weights."""

    def plans(self, ctx: InferContext) -> Mapping[int, WeightPlan] | None:
        """What `plan_weights` gives, by slot."""
        raise NotImplementedError

    def plan_weights(self, ctx: InferContext) -> Mapping[Input, WeightPlan] | None:
        plans = self.plans(ctx)
        return None if plans is None else {self.inputs[slot]: plans[slot] for slot in plans}

    def adapt(self, ctx: InferContext) -> Values:
        return self.settings_from_weights(ctx)

    def infer(self, ctx: InferContext) -> Sequence[Fact]:
        facts = super().infer(ctx)
        for setting in self.settings:
            wanted = ctx.optional(setting)
            if (
                wanted
                and (actual := self.settings_from_weights(ctx).get(setting.key, wanted)) != wanted
            ):
                message = f"{setting.key} is {wanted}, but the layer's weights give {actual}."
                hint = f"Re-initialise the weights, or set {setting.key} to {actual}."
                ctx.report(Invalid("unused-setting", message, hint, setting), Severity.WARNING)
        return facts

    def wanted(self, ctx: InferContext) -> Values:
        """The layer's attributes. A loaded layer has no settings, so its weights stand in."""
        initial = {setting.key: setting.initial for setting in self.settings}
        return {**initial, **self.settings_from_weights(ctx), **ctx.layer.attributes}


def size_setting(key: str, initial: int, doc: str) -> Attribute[int]:
    return Attribute(INT, key=key, initial=initial, minimum=1, setting=True, doc=doc)


def fixed_size(ctx: InferContext, size: Dim, what: str) -> int:
    if not isinstance(size, int):
        raise Invalid(
            "open-size",
            f"Weights need a fixed number of {what}, but the data "
            f"{format_shape(ctx.type(0).shape)} has {size}.",
            "Give that axis of the input a number, or connect weights of your own.",
            0,
        )
    return size


def random_weights(ctx: InferContext, shape: tuple[int, ...], fan_in: int) -> WeightPlan:
    return WeightPlan(shape, None, fan_in, _element(ctx))


def filled_weights(ctx: InferContext, shape: tuple[int, ...], fill: float) -> WeightPlan:
    return WeightPlan(shape, fill, element=_element(ctx))


def _element(ctx: InferContext) -> ElementType:
    element = ctx.type(0).element
    return element if element and (element.is_float or element.is_integer) else ElementType.FLOAT32
