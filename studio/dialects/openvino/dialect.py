"""Selects an op's revision by the opset that a layer names."""

import re
from collections.abc import Callable, Sequence

from studio.graph import OpId, Values
from studio.ops import Dialect, Op
from studio.ops.registry import OpClass

# The opsets in which OpenVINO introduced or revised an op, whether or not we define them all.
# An op that is not listed came with opset 1 and has not changed.
_REVISIONS = {
    "avgpool": (1, 14, 16),
    "detectionoutput": (1, 8),
    "grucell": (3,),
    "interpolate": (1, 4, 11),
    "lstmcell": (1, 4),
    "maxpool": (1, 8, 14),
    "pad": (1, 12),
    "assign": (3, 6),
    "readvalue": (3, 6),
    "priorbox": (1, 8),
    "ctcgreedydecoderseqlen": (6,),
    "nonmaxsuppression": (1, 3, 4, 5, 9),
    "proposal": (1, 4),
    "reorgyolo": (2,),
    "roialign": (3, 9),
    "roipooling": (2,),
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

    def new_properties(self) -> Values:
        return {"format": "ir-v11"}


DIALECT = OpenVinoDialect()
