"""ONNX's reference implementation, for the nodes that ONNX Runtime cannot compute."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx.inliner
import onnx.version_converter
from onnx import ModelProto, NodeProto, external_data_helper

from studio.runtime import protos
from studio.runtime.failures import RunFailure
from studio.runtime.values import RunValue

# The reference follows today's meaning of ops whose meaning has changed, such as Softmax.
_TRUSTED_OPSET = 18
_LACKING = re.compile(
    r"NOT_IMPLEMENTED|does not support double|Dilation not supported for AutoPadType"
    r"|Current official support for domain|Batchwise recurrent operations"
)
_RECURRENT = ("RNN", "GRU", "LSTM")
_SEQUENCE_LENGTHS = 4  # their input


def lacks_kernel(message: str) -> bool:
    """Whether ONNX Runtime's complaint is about itself rather than about the model."""
    return bool(_LACKING.search(message))


def is_dilated_same_pool(node: NodeProto) -> bool:
    """ONNX Runtime leaves the dilation out when it works out such a node's padding."""
    if node.op_type not in ("MaxPool", "AveragePool", "LpPool"):
        return False
    values = protos.attributes(node)
    same: bool = values.get("auto_pad", b"").startswith(b"SAME")
    return same and any(step > 1 for step in values.get("dilations", ()))


class Reference:
    def __init__(self, model: ModelProto, folder: Path) -> None:
        from onnx.reference import ReferenceEvaluator

        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
        for node in protos.all_nodes(model.graph.node):
            if feature := _ignored_feature(node):
                raise RunFailure(
                    f"ONNX Runtime cannot compute this {node.op_type}, and ONNX's reference "
                    f"implementation would ignore its {feature}."
                )
        external_data_helper.load_external_data_for_model(model, str(folder))
        if (protos.standard_opset(model) or _TRUSTED_OPSET) < _TRUSTED_OPSET:
            model = onnx.version_converter.convert_version(model, _TRUSTED_OPSET)
        self._evaluator = ReferenceEvaluator(model)

    def run(self, feeds: Mapping[str, RunValue]) -> list[RunValue]:
        values = self._evaluator.run(None, dict(feeds))
        return [np.asarray(item) if isinstance(item, np.generic) else item for item in values]


def _ignored_feature(node: NodeProto) -> str | None:
    if node.op_type not in _RECURRENT:
        return None
    if any(node.input[_SEQUENCE_LENGTHS : _SEQUENCE_LENGTHS + 1]):
        return "sequence_lens"
    values = protos.attributes(node)
    usual = {"GRU": [b"Sigmoid", b"Tanh"], "LSTM": [b"Sigmoid", b"Tanh", b"Tanh"]}
    default = usual.get(node.op_type, [b"Tanh"])
    if values.get("activations", default) not in (default, default * 2):
        return "activations"
    return next((key for key in ("clip", "input_forget") if values.get(key)), None)
