"""Opset imports, and the IR version that a model needs."""

from collections.abc import Iterable, Mapping

from onnx import FunctionProto, ModelProto, helper

from studio.formats.onnx.conventions import normal_domain
from studio.graph import ElementType

# From this version on, initializers need not be graph inputs.
PLAIN_INITIALIZERS_IR = 4
_FUNCTIONS_IR = 8
_OVERLOADS_IR = 10
_SPARSE_IR = 6
# For each IR version that brought element types, the first of them.
_ELEMENTS_IR = {
    9: ElementType.FLOAT8E4M3FN,
    10: ElementType.UINT4,
    11: ElementType.FLOAT4E2M1,
    12: ElementType.FLOAT8E8M0,
    13: ElementType.UINT2,
    14: ElementType.FLOAT6E2M3,
}


def read_opsets(owner: ModelProto | FunctionProto) -> dict[str, int]:
    if isinstance(owner, ModelProto) and not owner.opset_import:
        return {"": 1}  # before IR version 3 there were no imports
    return {normal_domain(entry.domain): entry.version for entry in owner.opset_import}


def write_opsets(owner: ModelProto | FunctionProto, opsets: Mapping[str, int]) -> None:
    """Change only the imports that differ from the residue's."""
    present = {normal_domain(entry.domain): entry.version for entry in owner.opset_import}
    for index, entry in reversed(list(enumerate(owner.opset_import))):
        domain = normal_domain(entry.domain)
        if domain not in opsets:
            del owner.opset_import[index]
        elif opsets[domain] != present[domain]:
            entry.version = opsets[domain]
    for domain, version in opsets.items():
        if domain not in present:
            owner.opset_import.add(domain=domain, version=version)


def lowest_ir_version(model: ModelProto, elements: Iterable[ElementType]) -> int:
    needs = [PLAIN_INITIALIZERS_IR]
    for domain, version in read_opsets(model).items():
        # The table lists only the opsets that a release ended with.
        later = [
            ir_version
            for (known, last), ir_version in helper.OP_SET_ID_VERSION_MAP.items()
            if known == (domain or "ai.onnx") and last >= version
        ]
        needs.append(min(later, default=0))
    highest = max((element.code for element in elements), default=0)
    needs += [version for version, first in _ELEMENTS_IR.items() if highest >= first.code]
    needs += [_OVERLOADS_IR if item.overload else _FUNCTIONS_IR for item in model.functions]
    if model.graph.sparse_initializer:
        needs.append(_SPARSE_IR)
    return max(needs)
