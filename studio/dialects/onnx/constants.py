"""The Constant node."""

from studio.dialects.onnx.schema_op import SchemaOp, refines
from studio.graph import ElementType, Layer, Tensor
from studio.ops import Fact, InferContext, Inferred, Invalid, Kind, Undetermined
from studio.ops.values import BAD_VALUE

_ELEMENTS = {"float": ElementType.FLOAT32, "int": ElementType.INT64, "string": ElementType.STRING}


@refines("Constant")
class Constant(SchemaOp):
    kind = Kind.CONSTANT

    def rule(self, ctx: InferContext) -> Inferred:
        given = [key for key in ctx.layer.attributes if key in self.attributes]
        if len(given) != 1:
            message = f"A Constant needs one value, but has {' and '.join(given) or 'none'}."
            raise Invalid("bad-attribute", message, "Set exactly one attribute.", "value")
        if given == ["sparse_value"]:
            raise Undetermined
        return Fact.of(self._tensor(ctx.layer, given[0]))

    def summary(self, layer: Layer) -> str:
        try:
            return ", ".join(str(self._tensor(layer, key).type) for key in layer.attributes)
        except (KeyError, *BAD_VALUE):
            return ""

    def _tensor(self, layer: Layer, key: str) -> Tensor:
        value = layer.attributes[key]
        if isinstance(value, Tensor):
            return value
        return Tensor.from_array(value, _ELEMENTS[key.removeprefix("value_").removesuffix("s")])
