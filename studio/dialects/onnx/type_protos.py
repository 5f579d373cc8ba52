"""Types to and from ONNX's TypeProto, for the trip through its shape inference."""

from onnx import TypeProto

from studio.graph import UNKNOWN, Dim, Dynamic, ElementType, TensorType
from studio.ops import Undetermined


class TypeCodec:
    """Remembers the symbolic sizes that it wrote, so that 8*batch comes back as a product."""

    def __init__(self) -> None:
        self._sizes: dict[str, Dynamic] = {}

    def encode(self, type: TensorType) -> TypeProto:
        proto = inner = TypeProto()
        for container in type.containers:
            if container == "sequence":
                inner = inner.sequence_type.elem_type
            elif container == "optional":
                inner = inner.optional_type.elem_type
            elif container.startswith("map<"):
                inner.map_type.key_type = ElementType[container[4:-1].upper()].code
                inner = inner.map_type.value_type
            else:
                raise Undetermined
        tensor = inner.tensor_type
        tensor.elem_type = type.element.code if type.element else 0
        if type.shape is not None:
            tensor.shape.SetInParent()
        for size in type.shape or ():
            dim = tensor.shape.dim.add()
            if isinstance(size, int):
                dim.dim_value = size
            elif size != UNKNOWN:
                dim.dim_param = str(size)
                self._sizes[str(size)] = size
        return proto

    def decode(self, proto: TypeProto) -> TensorType:
        containers = []
        while (case := proto.WhichOneof("value")) in ("sequence_type", "optional_type", "map_type"):
            if case == "map_type":
                containers.append(f"map<{ElementType.from_code(proto.map_type.key_type)}>")
                proto = proto.map_type.value_type
            else:
                containers.append(case.removesuffix("_type"))
                proto = getattr(proto, case).elem_type
        tensor = proto.tensor_type
        shape: tuple[Dim, ...] = tuple(
            dim.dim_value if dim.HasField("dim_value") else self._sizes.get(dim.dim_param, UNKNOWN)
            for dim in tensor.shape.dim
        )
        return TensorType(
            ElementType.from_code(tensor.elem_type),
            shape if tensor.HasField("shape") else None,
            tuple(containers),
        )
