"""What stands around a file's nodes: its version in front, and its wiring and groups behind."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from studio.dialects.cntk1.dialect import LATEST_VERSION
from studio.errors import FormatError
from studio.formats.cntk1.binary import TEXT, TEXTS, U64, Cursor
from studio.graph import ElementType

PRECISION = TEXT.named(
    {"float": ElementType.FLOAT32, "double": ElementType.FLOAT64, "half": ElementType.FLOAT16}
)
FIRST_WITH_PRECISION = 7

# By marker, in the order of a file. Two have long had no meaning.
GROUPS = {
    "FeatureNodes": "feature",
    "LabelNodes": "label",
    "CriterionNodes": "criterion",
    "CriteriaNodes": "criterion",
    "NodesReqMultiSeqHandling": None,
    "EvalNodes": "evaluation",
    "OutputNodes": "output",
    "PairNodes": None,
}
CURRENT_GROUPS = ("FeatureNodes", "LabelNodes", "CriterionNodes", "EvalNodes", "OutputNodes")

# A node with its inputs, or a group's marker with its members.
Listing: TypeAlias = tuple[str, Sequence[str]]


def read_version(cursor: Cursor) -> int:
    cursor.expect("BCN")
    if not cursor.accept("BVersion"):
        return 1
    version: int = U64.read(cursor)
    cursor.expect("EVersion")
    if not 1 <= version <= LATEST_VERSION:
        raise FormatError(
            f"it states model version {version:,}, but CNTK's versions are 1 to {LATEST_VERSION}."
        )
    return version


def pack_head(version: int, states_version: bool, node_count: int) -> bytes:
    stated = TEXT.pack("BVersion") + U64.pack(version) + TEXT.pack("EVersion")
    counted = U64.pack(node_count) + TEXT.pack("BNodeList")
    return TEXT.pack("BCN") + (stated if states_version else b"") + counted


def read_tail(cursor: Cursor, node_count: int) -> tuple[list[Listing], list[Listing]]:
    cursor.expect("ENodeList")
    cursor.expect("BRelation")
    relations = [(TEXT.read(cursor), TEXTS.read(cursor)) for _ in range(node_count)]
    cursor.expect("ERelation")
    cursor.expect("BRootNodes")
    groups: list[Listing] = []
    for marker in GROUPS:
        if cursor.accept(f"B{marker}"):
            groups.append((marker, TEXTS.read(cursor)))
            cursor.expect(f"E{marker}")
    cursor.expect("ERootNodes")
    cursor.expect("ECN")
    return relations, groups


def pack_tail(relations: Iterable[Listing], groups: Iterable[Listing]) -> bytes:
    chunks = [TEXT.pack("ENodeList"), TEXT.pack("BRelation")]
    chunks += (TEXT.pack(name) + TEXTS.pack(inputs) for name, inputs in relations)
    chunks += TEXT.pack("ERelation"), TEXT.pack("BRootNodes")
    for marker, members in groups:
        chunks += TEXT.pack(f"B{marker}"), TEXTS.pack(members), TEXT.pack(f"E{marker}")
    return b"".join([*chunks, TEXT.pack("ERootNodes"), TEXT.pack("ECN")])
