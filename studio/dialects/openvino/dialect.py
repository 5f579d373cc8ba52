"""Selects an op's revision by the opset that a layer names."""

import re
from collections.abc import Callable, Sequence

from studio.dialects.openvino.precision import computed
from studio.graph import OpId, OutputPort, TensorType, Values
from studio.ops import Analysed, Dialect, Op
from studio.ops.registry import OpClass

# The opsets in which OpenVINO introduced or revised an op, whether or not we define them all.
# An op that is not listed came with opset 1 and has not changed.
_REVISIONS = {
    "acosh": (4,),
    "asinh": (4,),
    "atanh": (4,),
    "batchnorminference": (1, 5),
    "bitwiseand": (13,),
    "bitwiseleftshift": (15,),
    "bitwisenot": (13,),
    "bitwiseor": (13,),
    "bitwiserightshift": (15,),
    "bitwisexor": (13,),
    "cumsum": (3,),
    "einsum": (7,),
    "gelu": (2, 7),
    "groupnormalization": (12,),
    "hsigmoid": (5,),
    "hswish": (4,),
    "identity": (16,),
    "isfinite": (10,),
    "isinf": (10,),
    "isnan": (10,),
    "logsoftmax": (5,),
    "mish": (4,),
    "mvn": (1, 2, 6),
    "reducel1": (4,),
    "reducel2": (4,),
    "round": (5,),
    "scaleddotproductattention": (13,),
    "softplus": (4,),
    "softsign": (9,),
    "swish": (4,),
    "avgpool": (1, 14, 16),
    "detectionoutput": (1, 8),
    "grucell": (3,),
    "if": (8,),
    "adaptivemaxpool": (8,),
    "adaptiveavgpool": (8,),
    "deformableconvolution": (1, 8),
    "rnnsequence": (5,),
    "grusequence": (5,),
    "lstmsequence": (1, 5),
    "loop": (5,),
    "interpolate": (1, 4, 11),
    "lstmcell": (1, 4),
    "maxpool": (1, 8, 14),
    "pad": (1, 12),
    "batchtospace": (2,),
    "broadcast": (1, 3),
    "eye": (9,),
    "gather": (1, 7, 8),
    "gatherelements": (6,),
    "gathernd": (5, 8),
    "nonzero": (3,),
    "onehot": (1, 16),
    "range": (1, 4),
    "roll": (7,),
    "scatterelementsupdate": (3, 12),
    "scatterndupdate": (4, 15),
    "scatterupdate": (3,),
    "shapeof": (1, 3),
    "slice": (8,),
    "slicescatter": (15,),
    "spacetobatch": (2,),
    "squeeze": (1, 15),
    "topk": (1, 3, 11),
    "assign": (3, 6),
    "readvalue": (3, 6),
    "priorbox": (1, 8),
    "ctcgreedydecoderseqlen": (6,),
    "nonmaxsuppression": (1, 3, 4, 5, 9),
    "proposal": (1, 4),
    "roialign": (3, 9),
    "softmax": (1, 8),
}


class OpenVinoDialect(Dialect):
    name = "openvino"
    title = "OpenVINO IR v10-v11"
    successor = "onnx"
    case_sensitive = False
    images_are_bgr = True
    has_state = True

    def op(
        self, name: str, aliases: Sequence[str] = (), opset: int = 1
    ) -> Callable[[OpClass], OpClass]:
        """A class decorator that registers the revision which came with this opset."""

        def register(cls: OpClass) -> OpClass:
            definition = cls(OpId(self.name, name, f"opset{opset}"))
            for spelling in (name, *aliases):
                self._ops[self._key(f"{spelling}-{opset}")] = definition
            return cls

        return register

    def find(self, op: OpId, environment: Values) -> Op | None:
        """The newest revision at or below the layer's opset; without an opset, the first."""
        revisions = _REVISIONS.get(self._key(op.name), (1,))
        revision = revisions[0]
        if op.domain:
            opset = re.fullmatch(r"opset([0-9]{1,4})", op.domain)
            revision = max((r for r in revisions if opset and r <= int(opset[1])), default=0)
        return self._ops.get(self._key(f"{op.name}-{revision}"))

    def computed_type(self, type: TensorType) -> TensorType:
        return type.with_element(computed(type.element))

    def tensor_aliases(self, model: Analysed) -> dict[str, OutputPort]:
        """The further names of v11 ports. A copy of a layer does not take them from it."""
        return {
            name: port
            for _, layer in sorted(model.network.layers.items(), reverse=True)
            for port, names in zip(
                layer.outputs, layer.record.get("further_names", ()), strict=False
            )
            for name in names
        }

    def new_properties(self) -> Values:
        return {"format": "ir-v11"}


DIALECT = OpenVinoDialect()
