"""The dialect that the ops register with."""

from collections.abc import Iterable

from studio.graph import Diagnostic, Severity, Values
from studio.ops import Analysed, Dialect


class InferenceEngineDialect(Dialect):
    name = "ie"
    title = "OpenVINO IR v1-v7"
    successor = "openvino"
    case_sensitive = False
    images_are_bgr = True
    has_state = True

    def new_properties(self) -> Values:
        return {"format": "ir-v7", "precision": "FP32"}

    def check(self, model: Analysed) -> Iterable[Diagnostic]:
        if model.network.properties.get("mixed_precision"):
            message = "The file mixes FP16 and FP32 layers."
            hint = "All are computed in float32, and new layers get FP32 weights."
            yield Diagnostic(Severity.WARNING, "mixed-precision", None, message, hint)


DIALECT = InferenceEngineDialect()
