"""The element types that a schema allows on its ports."""

from onnx import TensorProto
from onnx.defs import OpSchema

from studio.graph import ElementType, Role
from studio.ops import InferContext, Invalid

_BY_SPELLING = {
    f"tensor({name.lower()})": element
    for name, code in TensorProto.DataType.items()
    if (element := ElementType.from_code(code))
}


class PortConstraint:
    def __init__(self, port: OpSchema.FormalParameter) -> None:
        allowed = {_BY_SPELLING.get(spelling) for spelling in port.types}
        self.elements = [element for element in ElementType if element in allowed]
        self.takes_containers = None in allowed
        # Ports that share a variable carry the same type. "tensor(int64)" is its own variable.
        self.variable = port.type_str if port.is_homogeneous else None


class Constraints:
    def __init__(self, schema: OpSchema) -> None:
        self._inputs = [PortConstraint(port) for port in schema.inputs]
        self._outputs = [PortConstraint(port) for port in schema.outputs]

    def of_input(self, slot: int) -> PortConstraint:
        return self._inputs[min(slot, len(self._inputs) - 1)]

    def of_output(self, slot: int) -> PortConstraint:
        return self._outputs[min(slot, len(self._outputs) - 1)]

    def check(self, ctx: InferContext) -> None:
        first_use: dict[str, int] = {}
        for slot in self._typed_slots(ctx):
            given, port = ctx.type(slot), self.of_input(slot)
            if not (port.takes_containers if given.containers else given.element in port.elements):
                allowed = ", ".join(map(str, port.elements)) or "a sequence or a map"
                raise Invalid(
                    "wrong-element-type",
                    f"{ctx.label(slot)} is {given}, but {ctx.op.id} takes {allowed} there.",
                    "Insert a Cast, or connect data of such a type.",
                    slot,
                )
            other = first_use.setdefault(port.variable, slot) if port.variable else slot
            if (expected := ctx.type(other).element) is not given.element:
                raise Invalid(
                    "element-mismatch",
                    f"{ctx.label(slot)} is {given.element}, but "
                    f"{ctx.op.input_label(ctx.layer, other)!r} is {expected}.",
                    f"Insert a Cast to {expected}.",
                    slot,
                )

    def element(self, ctx: InferContext, port: PortConstraint) -> ElementType | None:
        """The port's element type, if the constraints and the inputs leave only one."""
        for slot in self._typed_slots(ctx):
            if port.variable and self.of_input(slot).variable == port.variable:
                return ctx.type(slot).element
        return port.elements[0] if len(port.elements) == 1 else None

    def _typed_slots(self, ctx: InferContext) -> list[int]:
        return [
            slot
            for slot, fact in enumerate(ctx.inputs)
            if fact and fact.type.element and ctx.layer.input_slots[slot].role is not Role.CAPTURE
        ]
