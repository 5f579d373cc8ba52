"""Puts the exported file together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from studio.convert.torch.driver import Forward
from studio.convert.torch.helpers import FILES, HELPERS
from studio.convert.torch.returning import way_back
from studio.convert.torch.tracing import Numbering, SourceWeight, trace
from studio.graph import Array, OutputPort
from studio.lowering import Merging, lower
from studio.ops import Analysed
from studio.progress import Progress

_HEAD = '''\
"""A network exported by Network Studio. It needs only PyTorch.

    network = load()
    results = network(*inputs)                       # in the order of INPUTS and OUTPUTS
    save_for_studio(network, "trained.safetensors")  # to import into the original model
"""

import json
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

WEIGHTS = Path(__file__).with_suffix(".safetensors")'''


@dataclass(frozen=True)
class TorchExport:
    source: str
    tensors: dict[str, Array]  # for the file beside it
    lowered: Analysed  # the ONNX network that it follows
    fixed: list[str]  # trainable weights that the lowering merged with other values
    copied: list[str]  # shared weights that it keeps in several layouts


def to_torch_source(
    model: Analysed,
    outputs: Mapping[str, OutputPort],
    weights: Sequence[SourceWeight],
    progress: Progress,
) -> TorchExport:
    """Raises LayerError, listing each layer that has no counterpart."""
    lowered = lower(model, outputs, "onnx", progress, merging=Merging.NONE)
    numbering = Numbering(weights)
    origins = trace(model, outputs, lowered.model, numbering, progress)
    forward = Forward(model, lowered, numbering, origins, progress)
    program, onnx = forward.program, lowered.model
    back = way_back(program, numbering, forward.constants)
    types = (
        f"# {argument}: {repr(str(onnx.type(layer.outputs[0])))[1:-1]}"
        for argument, layer in zip(forward.arguments, forward.inputs, strict=True)
    )
    lines = [
        _HEAD,
        f"INPUTS = {[layer.name for layer in forward.inputs]!a}",
        f"OUTPUTS = {list(onnx.outputs())!a}",
        "\n\nclass Network(nn.Module):\n    def __init__(self):",
        *_indented(2, ["super().__init__()", *program.members]),
        f"\n    def forward({', '.join(['self', *forward.arguments])}):",
        *_indented(2, [*types, *program.statements]),
        "",
        *(HELPERS[name] for name in sorted(program.helpers)),
        FILES,
        "\n# For each weight of the original model: the tensors that hold it, its shape, and where",
        "# its values lie in them (strides and an offset, or the name of a stored table).",
        "ORIGINAL_WEIGHTS = {",
        *_indented(1, back.entries),
        "}\n",
    ]
    tensors = {key: constant.values for key, constant in program.stored.items()} | back.tables
    return TorchExport("\n".join(lines), tensors, onnx, back.fixed, back.copied)


def _indented(depth: int, lines: Iterable[str]) -> list[str]:
    return ["    " * depth + line for line in lines]
